#include "agent/facts/gdb_descriptor.h"

#include <elf.h>
#include <xxhash.h>

#include "agent/facts/jit_watch.h"
#include "shared/base/file.h"

enum { WINDOW_SIZE = 48 << 10, MAX_TABLE_SIZE = 256 << 20, MAX_KNOWN_FILES = 1 << 14 };
enum { NO_SYMBOL = 1, MAX_MATCHES = 16 /* each costs a pass over the symbols */ };

struct elf {
    int fd;
    const char *symbol_name; /* the one that is wanted */
    bool wide;
    Elf64_Ehdr header;
};

/* Reads a structure of either class as the 64-bit one, as far as the named fields go. */
#define FIELD(field) .field = narrow.field
#define READ_WIDE(elf, offset, type, out, ...)                                                     \
    ({                                                                                             \
        Elf32_##type narrow;                                                                       \
        (elf)->wide ? file_read_at((elf)->fd, (offset), (out), sizeof(Elf64_##type))               \
                    : file_read_at((elf)->fd, (offset), &narrow, sizeof(narrow)) &&                \
                          (*(out) = (Elf64_##type){__VA_ARGS__}, true);                            \
    })

static bool read_header(struct elf *elf)
{
    unsigned char ident[EI_NIDENT];
    if (!file_read_at(elf->fd, 0, ident, sizeof(ident)) || memcmp(ident, ELFMAG, SELFMAG) != 0)
        return false;
    elf->wide = ident[EI_CLASS] == ELFCLASS64;
    return READ_WIDE(elf, 0, Ehdr, &elf->header, FIELD(e_machine), FIELD(e_phoff), FIELD(e_shoff),
                     FIELD(e_phentsize), FIELD(e_phnum), FIELD(e_shentsize), FIELD(e_shnum));
}

static bool read_section(const struct elf *elf, uint64_t index, Elf64_Shdr *section)
{
    return index < elf->header.e_shnum &&
           READ_WIDE(elf, elf->header.e_shoff + index * elf->header.e_shentsize, Shdr, section,
                     FIELD(sh_type), FIELD(sh_offset), FIELD(sh_size), FIELD(sh_link));
}

/* The part of a section from `offset` on that fits into `window`; empty at its end. */
static struct cursor read_window(const struct elf *elf, const Elf64_Shdr *section, uint64_t offset,
                                 uint8_t *window)
{
    uint64_t left = section->sh_size > offset ? section->sh_size - offset : 0;
    size_t size = left < WINDOW_SIZE ? left : WINDOW_SIZE;
    bool read = section->sh_size <= MAX_TABLE_SIZE &&
                file_read_at(elf->fd, section->sh_offset + offset, window, size);
    return cursor_over(window, read ? size : 0);
}

static uint64_t find_value(const struct elf *elf, const Elf64_Shdr *symbols, uint64_t name)
{
    AUTO_FREE uint8_t *window = must_malloc(WINDOW_SIZE);
    for (uint64_t offset = 0;; offset += WINDOW_SIZE) {
        struct cursor table = read_window(elf, symbols, offset, window);
        if (!cursor_left(&table))
            return 0;
        while (cursor_left(&table)) {
            bool matches = cursor_u32(&table) == name;
            cursor_take(&table, elf->wide ? 4 : 0);
            uint64_t value = cursor_uint(&table, elf->wide ? 8 : 4);
            cursor_take(&table, 8);
            if (matches && value)
                return value;
        }
    }
}

/*
 * Few files have the name, so search the string table first. It may be the tail of a longer name.
 */
static uint64_t search_table(const struct elf *elf, const Elf64_Shdr *symbols)
{
    size_t name_size = strlen(elf->symbol_name) + 1;
    Elf64_Shdr strings;
    if (!read_section(elf, symbols->sh_link, &strings))
        return 0;
    AUTO_FREE uint8_t *window = must_malloc(WINDOW_SIZE);
    for (uint64_t offset = 0, matches = 0;;) {
        struct cursor text = read_window(elf, &strings, offset, window);
        size_t size = cursor_left(&text);
        if (size < name_size)
            return 0;
        const uint8_t *found = memmem(window, size, elf->symbol_name, name_size);
        uint64_t value = found ? find_value(elf, symbols, offset + (found - window)) : 0;
        if (value || (found && ++matches == MAX_MATCHES))
            return value;
        offset += found ? found - window + name_size : size - name_size + 1;
    }
}

static uint64_t find_symbol(const struct elf *elf)
{
    uint64_t value = 0;
    Elf64_Shdr section;
    for (uint64_t i = 0, tables = 0; !value && tables < 2 && read_section(elf, i, &section); i++) {
        if (section.sh_type == SHT_DYNSYM || section.sh_type == SHT_SYMTAB) {
            value = search_table(elf, &section);
            tables++;
        }
    }
    return value ?: NO_SYMBOL;
}

static bool find_bias(const struct elf *elf, const struct jit_mapping *mapping, uint64_t *bias)
{
    for (uint64_t i = 0; i < elf->header.e_phnum; i++) {
        Elf64_Phdr segment;
        if (!READ_WIDE(elf, elf->header.e_phoff + i * elf->header.e_phentsize, Phdr, &segment,
                       FIELD(p_type), FIELD(p_flags), FIELD(p_offset), FIELD(p_vaddr),
                       FIELD(p_filesz)))
            return false;
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            segment.p_offset < mapping->offset + mapping->size &&
            mapping->offset < segment.p_offset + segment.p_filesz) {
            *bias = mapping->start - mapping->offset + segment.p_offset - segment.p_vaddr;
            return true;
        }
    }
    return false;
}

bool gdb_descriptor_find(struct table *known, struct jit_process *process,
                         const struct jit_mapping *mapping, const char *name,
                         struct gdb_descriptor *out)
{
    AUTO_CLOSE int fd = jit_process_open_mapped(process, mapping);
    struct elf elf = {.fd = fd, .symbol_name = name};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || !read_header(&elf))
        return false;
    uint64_t traits[] = {status.st_dev,          status.st_ino,
                         status.st_size,         status.st_mtim.tv_sec,
                         status.st_mtim.tv_nsec, XXH3_64bits(name, strlen(name))};
    uint64_t key = XXH3_64bits(traits, sizeof(traits)), value = table_get(known, key), bias;
    if (!value) {
        if (known->count >= MAX_KNOWN_FILES)
            table_clear(known);
        value = find_symbol(&elf);
        table_put(known, key, value);
    }
    if (value == NO_SYMBOL || !find_bias(&elf, mapping, &bias))
        return false;
    *out = (struct gdb_descriptor){value + bias, elf.wide ? 8 : 4,
                                   elf.header.e_machine == EM_386 ? 4 : 8};
    return true;
}
