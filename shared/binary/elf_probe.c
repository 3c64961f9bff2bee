#include "shared/binary/elf_probe.h"

#include <sys/param.h>
#include <xxhash.h>

#include "shared/base/cursor.h"

enum { NOTES_MAX_SIZE = 1 << 16, HASH_STEP = 1 << 16, NOTE_GO_BUILD_ID = 4 };

/* Segments may overlap, so these bound the work that a small file can ask for. */
enum { MAX_NOTE_SEGMENTS = 64, MAX_PASSES = 4 };

bool elf_probe_is_elf(const struct file_span *file)
{
    struct elf_reader reader;
    return elf_reader_over_span(&reader, file);
}

static void skip_padding(struct cursor *cursor, size_t alignment)
{
    size_t padding = -cursor_offset(cursor) & (alignment - 1);
    cursor_take(cursor, MIN(padding, cursor_left(cursor)));
}

/* The value of the first note of that type and owner, whose name is padded to four bytes. */
static struct cursor find_note(const void *notes, size_t size, size_t alignment, const char *owner,
                               uint32_t type)
{
    struct cursor cursor = cursor_over(notes, size);
    while (cursor_left(&cursor)) {
        Elf32_Nhdr note;
        cursor_read(&cursor, &note, sizeof(note));
        const uint8_t *name = cursor_take(&cursor, note.n_namesz);
        skip_padding(&cursor, alignment);
        const uint8_t *value = cursor_take(&cursor, note.n_descsz);
        skip_padding(&cursor, alignment);
        if (name && value && note.n_type == type && note.n_namesz == 4 && !memcmp(name, owner, 4))
            return cursor_over(value, note.n_descsz);
    }
    return cursor_over(NULL, 0);
}

struct identity elf_probe_notes(const void *notes, size_t size, size_t alignment)
{
    struct cursor id = find_note(notes, size, alignment, "GNU", NT_GNU_BUILD_ID);
    return identity_make(IDENTITY_BUILD_ID, id.at, cursor_left(&id));
}

static void read_note(const struct elf_reader *file, const char *owner, uint32_t type,
                      struct buffer *out)
{
    Elf64_Phdr segment;
    for (unsigned i = 0, seen = 0; !out->size && elf_reader_segment(file, i, &segment); i++) {
        if (segment.p_type != PT_NOTE || segment.p_filesz > NOTES_MAX_SIZE ||
            ++seen > MAX_NOTE_SEGMENTS)
            continue;
        AUTO_FREE void *notes = must_malloc(segment.p_filesz);
        if (!elf_reader_read(file, segment.p_offset, notes, segment.p_filesz))
            continue;
        struct cursor value =
            find_note(notes, segment.p_filesz, segment.p_align == 8 ? 8 : 4, owner, type);
        buffer_put(out, value.at, cursor_left(&value));
    }
}

struct identity elf_probe_build_id(const struct file_span *file)
{
    AUTO_BUFFER struct buffer id = {0};
    struct elf_reader reader;
    if (elf_reader_over_span(&reader, file))
        read_note(&reader, "GNU", NT_GNU_BUILD_ID, &id);
    return identity_make(IDENTITY_BUILD_ID, id.bytes, id.size);
}

static bool hash_range(const struct elf_reader *file, uint64_t at, uint64_t end,
                       XXH3_state_t *state)
{
    AUTO_FREE void *block = must_malloc(HASH_STEP);
    for (; at < end; at += HASH_STEP) {
        size_t size = MIN(end - at, HASH_STEP);
        if (!elf_reader_read(file, at, block, size))
            return false;
        XXH3_128bits_update(state, block, size);
    }
    return true;
}

static void hash_state_destroy(XXH3_state_t **state)
{
    XXH3_freeState(*state);
}

struct identity elf_probe_hash_code(const struct elf_reader *file)
{
    const struct identity none = {0};
    AUTO(hash_state_destroy) XXH3_state_t *state = XXH3_createState();
    if (!state)
        return none;
    XXH3_128bits_reset(state);

    /* Go's linker puts the section headers among the code, so use Go's own build ID. */
    AUTO_BUFFER struct buffer go_id = {0};
    read_note(file, "Go\0", NOTE_GO_BUILD_ID, &go_id);
    XXH3_128bits_update(state, go_id.bytes, go_id.size);

    uint64_t header_size = elf_reader_headers_size(file);
    bool has_code = go_id.size;
    uint64_t hashed = 0;
    for (unsigned i = 0; !go_id.size && i < file->header.e_phnum; i++) {
        Elf64_Phdr segment;
        if (!elf_reader_segment(file, i, &segment))
            return none;
        if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_W | PF_X)) == PF_W ||
            !segment.p_filesz)
            continue;
        has_code |= (segment.p_flags & PF_X) != 0;
        hashed += MIN(segment.p_filesz, file->span.size);
        if (hashed / MAX_PASSES > file->span.size ||
            !hash_range(file, MAX(segment.p_offset, header_size),
                        segment.p_offset + segment.p_filesz, state))
            return none;
    }
    XXH128_canonical_t digest;
    XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(state));
    return has_code ? identity_make(IDENTITY_CODE_HASH, &digest, sizeof(digest)) : none;
}

struct identity elf_probe_code_hash(const struct file_span *file)
{
    struct elf_reader reader;
    return elf_reader_over_span(&reader, file) ? elf_probe_hash_code(&reader)
                                               : (struct identity){0};
}
