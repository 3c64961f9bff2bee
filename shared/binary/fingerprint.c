#include "shared/binary/fingerprint.h"

#include <sys/param.h>
#include <xxhash.h>

#include "shared/base/vector.h"

enum {
    PIECE_SIZE = 4096,
    CODE_PIECES = 32,
    OTHER_PIECES = 4,
    MAX_SEGMENTS = 256,
    MAX_SECTIONS = 1024,
    MAX_TABLE_SIZE = 2 << 20, /* of symbols, and of their names */
    MAX_NAME_LENGTH = 1024,   /* symbols can share one long name */
};

struct sections {
    VECTOR(Elf64_Shdr) headers;
    char *names;
    uint64_t names_size;
};

/* Never 0, which stands for a part that was not measured. */
static uint32_t fold(uint64_t hash)
{
    return (uint32_t)(hash ^ hash >> 32) ?: 1;
}

/* lld fills the gaps between sections with traps, which GNU strip replaces with zeros. */
static void clear_traps(uint8_t piece[PIECE_SIZE])
{
    enum { X86_TRAP = 0xcc, ARM_TRAP = 0xd4 };
    for (size_t i = 0; i < PIECE_SIZE; i++)
        piece[i] = piece[i] == X86_TRAP || piece[i] == ARM_TRAP ? 0 : piece[i];
}

/* Covers all of a short range, and of a long one that many pieces, from its start to its end. */
static uint32_t digest_range(const struct elf_reader *file, uint64_t offset, uint64_t size,
                             unsigned pieces)
{
    bool is_whole = size <= (uint64_t)pieces * PIECE_SIZE;
    uint64_t step = is_whole ? PIECE_SIZE : (size - PIECE_SIZE) / (pieces - 1), hash = size;
    uint8_t piece[PIECE_SIZE] = {0};
    for (uint64_t i = 0, at = 0; i < pieces && at < size; i++, at += step) {
        size_t length = MIN(size - at, PIECE_SIZE);
        if (!elf_reader_read(file, offset + at, piece, length))
            return 0;
        clear_traps(piece);
        hash = XXH64(piece, length, hash);
    }
    return fold(hash);
}

uint32_t fingerprint_code_at(const struct elf_reader *file, uint64_t address, uint64_t size)
{
    Elf64_Phdr segment;
    for (unsigned i = 0; i < MAX_SEGMENTS && elf_reader_segment(file, i, &segment); i++) {
        uint64_t within = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && within < segment.p_filesz &&
            size <= segment.p_filesz - within)
            return digest_range(file, segment.p_offset + within, size, CODE_PIECES);
    }
    return 0;
}

/* Its contents and a zero byte, which the caller frees; NULL if it has none, or too much. */
static char *read_section(const struct elf_reader *file, const Elf64_Shdr *section)
{
    if (section->sh_type == SHT_NOBITS || section->sh_size > MAX_TABLE_SIZE)
        return NULL;
    AUTO_FREE char *bytes = must_malloc(section->sh_size + 1);
    bytes[section->sh_size] = 0;
    return elf_reader_read(file, section->sh_offset, bytes, section->sh_size) ? TAKE(bytes) : NULL;
}

static void sections_init(struct sections *sections, const struct elf_reader *file)
{
    *sections = (struct sections){0};
    unsigned count = file->header.e_shnum, names = file->header.e_shstrndx;
    if (count > MAX_SECTIONS || names >= count)
        return;
    for (Elf64_Shdr header; elf_reader_section(file, sections->headers.count, &header);)
        vector_push(&sections->headers, header);
    if (sections->headers.count == count)
        sections->names = read_section(file, &sections->headers.items[names]);
    if (sections->names)
        sections->names_size = sections->headers.items[names].sh_size;
    else
        sections->headers.count = 0;
}

static void sections_deinit(struct sections *sections)
{
    vector_deinit(&sections->headers);
    free(sections->names);
}

static const Elf64_Shdr *find_section(const struct sections *sections, const char *name)
{
    vector_for_each (section, &sections->headers) {
        if (section->sh_name < sections->names_size &&
            !strcmp(sections->names + section->sh_name, name))
            return section;
    }
    return NULL;
}

static Elf64_Sym symbol_at(const struct elf_reader *file, const char *bytes)
{
    Elf64_Sym wide;
    Elf32_Sym narrow;
    if (file->is_64) {
        memcpy(&wide, bytes, sizeof(wide));
        return wide;
    }
    memcpy(&narrow, bytes, sizeof(narrow));
    return (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                       narrow.st_shndx, narrow.st_value, narrow.st_size};
}

/* A sum, since tools reorder a table when they drop symbols of other kinds. */
static struct function_digest digest_functions(const struct elf_reader *file,
                                               const struct sections *sections, const char *name)
{
    const Elf64_Shdr *table = find_section(sections, name);
    if (!table || table->sh_type == SHT_NOBITS || table->sh_link >= sections->headers.count)
        return (struct function_digest){0};
    const Elf64_Shdr *strings = &sections->headers.items[table->sh_link];
    AUTO_FREE char *names = table->sh_size <= MAX_TABLE_SIZE ? read_section(file, strings) : NULL;
    AUTO_FREE char *symbols = names ? read_section(file, table) : NULL;
    if (!symbols)
        return (struct function_digest){.count = UINT32_MAX};
    size_t size = file->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    uint64_t sum = 0;
    uint32_t count = 0;
    for (size_t at = 0; at + size <= table->sh_size; at += size) {
        Elf64_Sym symbol = symbol_at(file, symbols + at);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_name >= strings->sh_size)
            continue;
        const char *text = names + symbol.st_name;
        sum += XXH64(text, strnlen(text, MAX_NAME_LENGTH), symbol.st_value);
        count++;
    }
    return (struct function_digest){count, count ? fold(sum) : 0};
}

static uint64_t digest_place(const Elf64_Shdr *section)
{
    return XXH64(&section->sh_size, sizeof(section->sh_size), section->sh_addr);
}

/* The code to digest is the largest section of it: patchelf rewrites others of its segment. */
static void measure_sections(const struct sections *sections, struct fingerprint *out)
{
    const Elf64_Shdr *constants = find_section(sections, ".rodata");
    uint64_t layout = constants ? digest_place(constants) : 0;
    vector_for_each (section, &sections->headers) {
        if (!(section->sh_flags & SHF_EXECINSTR) || !section->sh_size)
            continue;
        layout += digest_place(section);
        if (section->sh_size > out->code_size) {
            out->code_address = section->sh_addr;
            out->code_size = MIN(section->sh_size, UINT32_MAX);
        }
    }
    out->layout = out->code_size ? fold(layout) : 0;
}

/* Returns a digest of the program headers. Without sections, the code is the largest segment. */
static uint64_t measure_segments(const struct elf_reader *file, struct fingerprint *out)
{
    uint64_t hash = 0, headers_size = elf_reader_headers_size(file);
    Elf64_Phdr segment;
    for (unsigned i = 0; i < MAX_SEGMENTS && elf_reader_segment(file, i, &segment); i++) {
        hash = XXH64(&segment, sizeof(segment), hash);
        uint64_t lead = MAX(segment.p_offset, headers_size) - segment.p_offset;
        if (!out->layout && segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            segment.p_filesz > lead + out->code_size) {
            out->code_address = segment.p_vaddr + lead;
            out->code_size = MIN(segment.p_filesz - lead, UINT32_MAX);
        }
    }
    return hash;
}

static uint32_t digest_lines(const struct elf_reader *file, const struct sections *sections)
{
    const Elf64_Shdr *lines = find_section(sections, ".debug_line");
    return lines && lines->sh_type != SHT_NOBITS && !(lines->sh_flags & SHF_COMPRESSED)
               ? digest_range(file, lines->sh_offset, lines->sh_size, OTHER_PIECES)
               : 0;
}

static uint32_t read_debuglink_crc(const struct elf_reader *file, const struct sections *sections)
{
    const Elf64_Shdr *link = find_section(sections, ".gnu_debuglink");
    uint32_t crc;
    return link && link->sh_type != SHT_NOBITS && link->sh_size > sizeof(crc) &&
                   elf_reader_read(file, link->sh_offset + link->sh_size - sizeof(crc), &crc,
                                   sizeof(crc))
               ? crc
               : 0;
}

struct fingerprint fingerprint_take(const struct elf_reader *file)
{
    struct fingerprint out = {0};
    AUTO(sections_deinit) struct sections sections;
    sections_init(&sections, file);
    measure_sections(&sections, &out);
    uint64_t hash = measure_segments(file, &out);
    if (!out.code_size)
        return (struct fingerprint){0};
    out.code = fingerprint_code_at(file, out.code_address, out.code_size);
    out.symbols = digest_functions(file, &sections, ".symtab");
    out.exports = digest_functions(file, &sections, ".dynsym");
    out.lines = digest_lines(file, &sections);
    out.debuglink_crc = read_debuglink_crc(file, &sections);

    hash = XXH64(&out, sizeof(out), hash + file->span.size);
    const Elf64_Shdr *names = find_section(&sections, ".strtab");
    if (names && !out.symbols.digest)
        hash += digest_range(file, names->sh_offset, names->sh_size, CODE_PIECES);
    vector_for_each (section, &sections.headers)
        hash = XXH64(section, sizeof(*section), hash);
    out.copy = fold(hash);
    return out;
}
