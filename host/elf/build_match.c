#include "host/elf/build_match.h"

#include "shared/binary/fingerprint.h"

static bool differ(uint32_t a, uint32_t b)
{
    return a && b && a != b;
}

static const char *tables_mismatch(const struct fingerprint *a, const struct fingerprint *b)
{
    if (differ(a->layout, b->layout))
        return "its code has another size or address";
    /* Stripping can leave a part of a symbol table, but not along with the DWARF. */
    bool are_alike = a->symbols.count == b->symbols.count || (a->lines && b->lines);
    if (differ(a->exports.digest, b->exports.digest) ||
        (are_alike && differ(a->symbols.digest, b->symbols.digest)))
        return "its functions have other names or addresses";
    return differ(a->lines, b->lines) ? "its line table differs" : NULL;
}

static bool has_code(struct elf_file *file, const struct fingerprint *wanted)
{
    const struct fingerprint *own = elf_file_fingerprint(file);
    if (own->code_address == wanted->code_address && own->code_size == wanted->code_size)
        return own->code == wanted->code;
    struct elf_reader reader;
    return elf_reader_over_memory(&reader, file->bytes, file->size) &&
           fingerprint_code_at(&reader, wanted->code_address, wanted->code_size) == wanted->code;
}

/* All that a debug file can show against a copy without sections, whose code is a whole segment. */
static bool lies_within(const struct fingerprint *own, const struct fingerprint *wanted)
{
    uint64_t offset = own->code_address - wanted->code_address;
    return offset <= wanted->code_size && own->code_size <= wanted->code_size - offset;
}

const char *build_mismatch(const struct fingerprint *wanted, struct elf_file *file)
{
    const struct fingerprint *own = elf_file_fingerprint(file);
    if (!(file->contents & CONTENT_CODE)) {
        if (own->layout && !wanted->layout && !lies_within(own, wanted))
            return "its code has another size or address";
    } else if (wanted->code && !has_code(file, wanted)) {
        return "its code differs";
    }
    return tables_mismatch(wanted, own);
}

const char *build_mismatch_between(struct elf_file *known, struct elf_file *file)
{
    return tables_mismatch(elf_file_fingerprint(known), elf_file_fingerprint(file));
}
