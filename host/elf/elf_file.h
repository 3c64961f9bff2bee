/*
 * One validated ELF file in private memory, with flags for what it contains. An error gives only
 * the cause. Its errnum is ENOEXEC if the file is of another kind, as opposed to damaged.
 */
#pragma once

#include <gelf.h>

#include "host/elf/file_image.h"
#include "shared/model/arch.h"
#include "shared/model/identity.h"

enum elf_content {
    CONTENT_CODE = 1 << 0,
    CONTENT_EXPORTS = 1 << 1,   /* .dynsym */
    CONTENT_MINIDEBUG = 1 << 2, /* .gnu_debugdata */
    CONTENT_SYMBOLS = 1 << 3,   /* .symtab */
    CONTENT_DWARF = 1 << 4,
    CONTENT_DEBUG_FRAME = 1 << 5,
    CONTENT_SPLIT_DWARF = 1 << 6, /* it is a .dwo file */
};

struct elf_file {
    Elf *elf;
    GElf_Ehdr header;
    enum arch arch;
    struct identity build_id;
    unsigned contents; /* of enum elf_content */
    size_t symbol_count;
    bool lost_sections; /* they were damaged, and the file is treated as if it had none */

    uint8_t *bytes; /* writable; changes never reach the disk */
    size_t size;
    struct file_image image; /* it owns them */

    bool is_placed; /* relocatable_place() has seen it */
    bool has_fingerprint;
    struct fingerprint fingerprint;
};

/* Opens a regular file as a whole span, and never blocks on another kind. */
struct error *elf_file_open_span(const char *path, struct file_span *out);

/* Takes a file that is compressed with xz, zstd or gzip too. */
struct error *elf_file_map(const struct file_span *span, struct elf_file **out);
struct error *elf_file_open(const char *path, struct elf_file **out);

/* The same, but it copies a file of up to `copy_size` bytes in place of mapping it. */
struct error *elf_file_load(const struct file_span *span, size_t copy_size, struct elf_file **out);

/* Reads only as much of the file as the build ID needs. */
struct identity elf_file_read_build_id(const struct file_span *span);

/* Takes over the bytes of `image`. */
struct error *elf_file_adopt(struct buffer *image, struct elf_file **out);

void elf_file_destroy(struct elf_file *file);

static inline void elf_file_destroy_at(struct elf_file **file)
{
    elf_file_destroy(TAKE(*file));
}
#define AUTO_ELF_FILE AUTO(elf_file_destroy_at)

/* Fails if the file lost its sections. */
struct error *elf_file_check_sections(const struct elf_file *file);

/* The hash of shared/binary/elf_probe.h. */
struct identity elf_file_code_hash(const struct elf_file *file);

/* Taken on the first call. All zeros for a relocatable file, whose code has no address yet. */
const struct fingerprint *elf_file_fingerprint(struct elf_file *file);

/* The checksum that a .gnu_debuglink to this file would hold. */
uint32_t elf_file_crc(const struct elf_file *file);

struct elf_section {
    size_t index; /* 0 before the first */
    const char *name;
    GElf_Shdr header;
    uint8_t *bytes; /* NULL unless it has contents, which are then within the file */
};

/* Steps a zeroed `section` through the file. */
bool elf_file_next_section(const struct elf_file *file, struct elf_section *section);
bool elf_file_find_section(const struct elf_file *file, const char *name, struct elf_section *out);

/* Writes a section's header into `image`, which starts with the file's bytes or a copy of them. */
void elf_file_put_section(const struct elf_file *file, uint8_t *image,
                          const struct elf_section *section);

/*
 * The link-time address of a symbol of `file`, or false if it is in no section. In a relocatable
 * file, such as a module, each allocated section has been given an address of its own, the same in
 * every file of one build, and the DWARF is relocated to match.
 */
bool elf_symbol_address(Elf *file, const GElf_Sym *symbol, uint64_t *address);

/* Makes `elf` and the facts about the file follow a change to its bytes. */
struct error *elf_file_reload(struct elf_file *file);
