#include "host/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>

#include "host/elf/decompress.h"
#include "shared/binary/elf_probe.h"
#include "shared/binary/fingerprint.h"

static bool within(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset;
}

static bool has_bytes(const GElf_Shdr *header)
{
    return header->sh_type != SHT_NOBITS && header->sh_type != SHT_NULL && header->sh_size;
}

bool elf_file_next_section(const struct elf_file *file, struct elf_section *section)
{
    size_t names;
    Elf_Scn *next = elf_getscn(file->elf, ++section->index);
    if (!next || !gelf_getshdr(next, &section->header) || elf_getshdrstrndx(file->elf, &names))
        return false;
    const GElf_Shdr *header = &section->header;
    section->name = elf_strptr(file->elf, names, header->sh_name) ?: "";
    section->bytes = has_bytes(header) && within(file, header->sh_offset, header->sh_size)
                         ? file->bytes + header->sh_offset
                         : NULL;
    return true;
}

bool elf_file_find_section(const struct elf_file *file, const char *name, struct elf_section *out)
{
    for (*out = (struct elf_section){0}; elf_file_next_section(file, out);) {
        if (!strcmp(out->name, name))
            return true;
    }
    return false;
}

void elf_file_put_section(const struct elf_file *file, uint8_t *image,
                          const struct elf_section *section)
{
    const GElf_Shdr *wide = &section->header;
    uint8_t *table = image + file->header.e_shoff;
    if (file->header.e_ident[EI_CLASS] == ELFCLASS64) {
        memcpy(table + section->index * sizeof(*wide), wide, sizeof(*wide));
        return;
    }
    Elf32_Shdr narrow = {wide->sh_name,      wide->sh_type,   wide->sh_flags, wide->sh_addr,
                         wide->sh_offset,    wide->sh_size,   wide->sh_link,  wide->sh_info,
                         wide->sh_addralign, wide->sh_entsize};
    memcpy(table + section->index * sizeof(narrow), &narrow, sizeof(narrow));
}

static bool sections_are_sound(const struct elf_file *file)
{
    size_t count, names;
    if (!file->header.e_shoff)
        return !file->header.e_shnum;
    if (elf_getshdrnum(file->elf, &count) || !count || elf_getshdrstrndx(file->elf, &names) ||
        !within(file, file->header.e_shoff, gelf_fsize(file->elf, ELF_T_SHDR, count, EV_CURRENT)) ||
        !elf_strptr(file->elf, names, 0))
        return false;
    struct elf_section section = {0};
    while (elf_file_next_section(file, &section)) {
        if (has_bytes(&section.header) && !section.bytes)
            return false;
    }
    return section.index == count;
}

static void drop_sections(struct elf_file *file)
{
    if (file->header.e_ident[EI_CLASS] == ELFCLASS64) {
        memset(file->bytes + offsetof(Elf64_Ehdr, e_shoff), 0, sizeof(Elf64_Off));
        memset(file->bytes + offsetof(Elf64_Ehdr, e_shnum), 0, 2 * sizeof(Elf64_Half));
    } else {
        memset(file->bytes + offsetof(Elf32_Ehdr, e_shoff), 0, sizeof(Elf32_Off));
        memset(file->bytes + offsetof(Elf32_Ehdr, e_shnum), 0, 2 * sizeof(Elf32_Half));
    }
    file->lost_sections = true;
}

static unsigned content_of(const struct elf_section *section)
{
    static const struct {
        const char *name;
        enum elf_content content;
    } named[] = {
        {".gnu_debugdata", CONTENT_MINIDEBUG},  {".debug_info", CONTENT_DWARF},
        {".zdebug_info", CONTENT_DWARF},        {".debug_frame", CONTENT_DEBUG_FRAME},
        {".zdebug_frame", CONTENT_DEBUG_FRAME}, {".debug_info.dwo", CONTENT_SPLIT_DWARF},
    };
    if (!section->bytes)
        return 0;
    if (section->header.sh_type == SHT_SYMTAB)
        return CONTENT_SYMBOLS;
    if (section->header.sh_type == SHT_DYNSYM)
        return CONTENT_EXPORTS;
    for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
        if (!strcmp(section->name, named[i].name))
            return named[i].content;
    }
    return section->header.sh_flags & SHF_EXECINSTR ? CONTENT_CODE : 0;
}

/* A debug file can keep its program's program headers, so they do not prove that it has code. */
static struct error *survey(struct elf_file *file)
{
    file->contents = file->symbol_count = 0;
    bool describes_code = false;
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        unsigned content = content_of(&section);
        file->contents |= content;
        describes_code |= (section.header.sh_flags & SHF_ALLOC) != 0;
        if (content & (CONTENT_SYMBOLS | CONTENT_EXPORTS))
            file->symbol_count +=
                section.header.sh_size / gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);
    }
    /* jitted.h tells of shared objects that have no program header. */
    if (file->header.e_type == ET_REL || (file->header.e_type == ET_DYN && !file->header.e_phnum) ||
        (describes_code && !(file->contents & CONTENT_CODE)))
        return NULL;

    file->contents &= ~CONTENT_CODE;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !segment.p_filesz)
            continue;
        if (!within(file, segment.p_offset, segment.p_filesz))
            return error_create("it is cut short");
        file->contents |= CONTENT_CODE;
    }
    return NULL;
}

static enum arch arch_of(const GElf_Ehdr *header)
{
    bool is_little_endian = header->e_ident[EI_DATA] == ELFDATA2LSB;
    return is_little_endian ? arch_of_elf_machine(header->e_machine) : ARCH_UNKNOWN;
}

static bool begin(struct elf_file *file)
{
    elf_version(EV_CURRENT);
    elf_end(file->elf);
    file->elf = elf_memory((char *)file->bytes, file->size);
    return file->elf && gelf_getehdr(file->elf, &file->header);
}

static struct error *as_foreign(struct error *error)
{
    error->errnum = ENOEXEC;
    return error;
}

struct error *elf_file_reload(struct elf_file *file)
{
    if (file->size < SELFMAG || memcmp(file->bytes, ELFMAG, SELFMAG) != 0)
        return as_foreign(error_create("it is not an ELF file"));
    if (file->size < sizeof(Elf64_Ehdr) || !begin(file))
        return error_create("its ELF header is corrupt");
    file->arch = arch_of(&file->header);
    if (!file->arch)
        return as_foreign(error_create("it is for a foreign architecture (ELF machine %u)",
                                       file->header.e_machine));
    if (!sections_are_sound(file)) {
        drop_sections(file);
        if (!begin(file))
            return error_create("its ELF header is corrupt");
    }
    const void *id = NULL;
    ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
    file->build_id = identity_make(IDENTITY_BUILD_ID, id, id_size > 0 ? id_size : 0);
    return survey(file);
}

static struct error *create(struct file_image *image, struct elf_file **out)
{
    AUTO_ELF_FILE struct elf_file *file = must_calloc(1, sizeof(*file));
    *file = (struct elf_file){.bytes = image->bytes, .size = image->size, .image = *image};
    *image = (struct file_image){0};
    TRY(elf_file_reload(file));
    *out = TAKE(file);
    return NULL;
}

struct error *elf_file_adopt(struct buffer *image, struct elf_file **out)
{
    struct file_image taken = {.bytes = image->bytes, .size = image->size};
    *image = (struct buffer){0};
    return create(&taken, out);
}

struct error *elf_file_load(const struct file_span *span, size_t copy_size, struct elf_file **out)
{
    AUTO(file_image_deinit) struct file_image image;
    TRY(file_image_init(&image, span, copy_size));
    if (!decompress_recognizes(image.bytes, image.size))
        return create(&image, out);
    AUTO_BUFFER struct buffer plain = {0};
    TRY(decompress(image.bytes, image.size, &plain));
    return elf_file_adopt(&plain, out);
}

struct error *elf_file_map(const struct file_span *span, struct elf_file **out)
{
    return elf_file_load(span, FILE_IMAGE_COPY_SIZE, out);
}

struct identity elf_file_read_build_id(const struct file_span *span)
{
    AUTO_ELF_FILE struct elf_file *file = NULL;
    error_destroy(elf_file_load(span, 0, &file));
    return file ? file->build_id : (struct identity){0};
}

struct error *elf_file_open_span(const char *path, struct file_span *out)
{
    /* Opening a device node can have side effects, so check the type first. */
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_create("it is not a regular file");
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_errno(errno, "it cannot be read");
    *out = (struct file_span){take_fd(&fd), 0, status.st_size};
    return NULL;
}

struct error *elf_file_open(const char *path, struct elf_file **out)
{
    struct file_span span = {.fd = -1};
    TRY(elf_file_open_span(path, &span));
    struct error *error = elf_file_map(&span, out);
    close(span.fd);
    return error;
}

void elf_file_destroy(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    file_image_deinit(&file->image);
    free(file);
}

struct error *elf_file_check_sections(const struct elf_file *file)
{
    return file->lost_sections ? error_create("its sections are cut or corrupt") : NULL;
}

struct identity elf_file_code_hash(const struct elf_file *file)
{
    struct elf_reader reader;
    return (file->contents & CONTENT_CODE) &&
                   elf_reader_over_memory(&reader, file->bytes, file->size)
               ? elf_probe_hash_code(&reader)
               : (struct identity){0};
}

const struct fingerprint *elf_file_fingerprint(struct elf_file *file)
{
    struct elf_reader reader;
    if (!file->has_fingerprint && file->header.e_type != ET_REL &&
        elf_reader_over_memory(&reader, file->bytes, file->size))
        file->fingerprint = fingerprint_take(&reader);
    file->has_fingerprint = true;
    return &file->fingerprint;
}

bool elf_symbol_address(Elf *file, const GElf_Sym *symbol, uint64_t *address)
{
    GElf_Ehdr header;
    GElf_Shdr section = {0};
    if (symbol->st_shndx == SHN_UNDEF || !gelf_getehdr(file, &header))
        return false;
    if (header.e_type == ET_REL) {
        if (symbol->st_shndx >= SHN_LORESERVE ||
            !gelf_getshdr(elf_getscn(file, symbol->st_shndx), &section))
            return false;
    } else if (symbol->st_shndx >= SHN_LORESERVE && symbol->st_shndx != SHN_XINDEX) {
        return false;
    }
    *address = section.sh_addr + symbol->st_value;
    return true;
}

uint32_t elf_file_crc(const struct elf_file *file)
{
    return libdeflate_crc32(0, file->bytes, file->size);
}
