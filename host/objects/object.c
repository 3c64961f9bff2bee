#include "host/objects/object.h"

#include "host/objects/candidate.h"
#include "host/objects/frame_tables.h"
#include "host/objects/search.h"
#include "host/objects/split_dwarf.h"

uint32_t object_index(const struct object *object)
{
    return object->index;
}

bool object_is_unverified(const struct object *object)
{
    return object->unverified;
}

const char *object_path(const struct object *object)
{
    return object->path;
}

unsigned object_contents(const struct object *object)
{
    unsigned contents = 0;
    vector_for_each (held, &object->files)
        contents |= (*held)->contents;
    return contents;
}

Elf *object_code(struct object *object)
{
    if (!object->code)
        search_for(object, CONTENT_CODE);
    return object->code ? object->code->elf : NULL;
}

enum arch object_arch(struct object *object)
{
    if (!object->files.count)
        search_for(object, CONTENT_CODE);
    return object->files.count ? object->files.items[0]->file->arch : ARCH_UNKNOWN;
}

bool object_address_at_offset(struct object *object, uint64_t offset, uint64_t *address)
{
    object_code(object);
    vector_for_each (segment, &object->segments) {
        if (offset - segment->p_offset < segment->p_filesz) {
            *address = segment->p_vaddr + (offset - segment->p_offset);
            return true;
        }
    }
    return false;
}

static const uint8_t *section_bytes_at(const struct elf_file *file, uint64_t address, size_t *size)
{
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        uint64_t offset = address - section.header.sh_addr;
        if (section.bytes && (section.header.sh_flags & SHF_ALLOC) &&
            offset < section.header.sh_size) {
            *size = section.header.sh_size - offset;
            return section.bytes + offset;
        }
    }
    return NULL;
}

const uint8_t *object_bytes_at(struct object *object, uint64_t address, size_t *size)
{
    if (!object_code(object))
        return NULL;
    vector_for_each (segment, &object->segments) {
        uint64_t offset = address - segment->p_vaddr;
        if (offset < segment->p_filesz) {
            *size = segment->p_filesz - offset;
            return object->code->bytes + segment->p_offset + offset;
        }
    }
    return object->segments.count ? NULL : section_bytes_at(object->code, address, size);
}

static int fullest_first(const void *left, const void *right)
{
    const struct elf_file *a = *(struct elf_file *const *)left;
    const struct elf_file *b = *(struct elf_file *const *)right;
    return COMPARE(b->contents & CONTENT_SYMBOLS, a->contents & CONTENT_SYMBOLS)
               ?: COMPARE(b->symbol_count, a->symbol_count);
}

Elf *const *object_symbol_files(struct object *object, size_t *count)
{
    /* With the DWARF comes the fullest table, where a stripped copy may have kept a partial one. */
    search_for(object, CONTENT_SYMBOLS | CONTENT_DWARF);
    AUTO_VECTOR VECTOR(struct elf_file *) files = {0};
    vector_for_each (held, &object->files) {
        if ((*held)->file->symbol_count)
            vector_push(&files, (*held)->file);
    }
    vector_sort(&files, fullest_first);
    object->symbol_files.count = 0;
    vector_for_each (file, &files)
        vector_push(&object->symbol_files, (*file)->elf);
    *count = object->symbol_files.count;
    return object->symbol_files.items;
}

bool object_symbol_address(Elf *file, const GElf_Sym *symbol, uint64_t *address)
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

bool object_section_address(struct object *object, const char *name, uint64_t *address,
                            uint64_t *size)
{
    if (!object->files.count)
        search_for(object, CONTENT_SYMBOLS);
    vector_for_each (held, &object->files) {
        struct elf_section section;
        if (elf_file_find_section((*held)->file, name, &section) &&
            (section.header.sh_flags & SHF_ALLOC)) {
            *address = section.header.sh_addr;
            *size = section.header.sh_size;
            return true;
        }
    }
    return false;
}

/* The host's path for the dwz file, which may be given relative to the file that needs it. */
static char *supplement_path(const struct object_file *held)
{
    const char *path = held->debug.supplement_path;
    if (path[0] == '/')
        return must_strdup(path);
    AUTO_FREE char *real = realpath(held->place, NULL);
    return real ? must_format("%.*s%s", (int)(basename(real) - real), real, path)
                : must_strdup(path);
}

static void attach_supplement(struct object *object, struct object_file *held)
{
    AUTO_FREE char *path = supplement_path(held);
    const struct identity *id = &held->debug.supplement_id;
    struct object *supplement = object_store_supplement(object->store, id, path);
    Dwarf *dwarf = object_dwarf(supplement);
    vector_for_each (lookup, &supplement->lookups)
        object_log(object, lookup->place, "dwz file: %s", lookup->outcome);
    if (dwarf)
        dwarf_setalt(held->debug.dwarf, dwarf);
    else
        object_store_warn(object->store, path,
                          "cannot name the inlined functions of %s: its dwz file %s, with build ID "
                          "%s, is missing; add it with --symbols",
                          object->path, held->debug.supplement_path, identity_format(id).text);
}

static Dwarf *open_dwarf(struct object *object, struct object_file *held)
{
    if (held->debug.dwarf)
        return held->debug.dwarf;
    struct error *error =
        dwarf_image_init(&held->debug, held->file) ?: split_dwarf_link(object, held);
    if (error) {
        held->contents &= ~(CONTENT_DWARF | CONTENT_DEBUG_FRAME);
        candidate_report_damage(object, held->place, error);
        return NULL;
    }
    if (held->debug.supplement_path && !object->is_supplement)
        attach_supplement(object, held);
    return held->debug.dwarf;
}

static Dwarf *first_dwarf_with(struct object *object, enum elf_content content)
{
    vector_for_each (held, &object->files) {
        if (((*held)->contents & content) && open_dwarf(object, *held))
            return (*held)->debug.dwarf;
    }
    return NULL;
}

/* A file may prove unreadable only now, and then the search goes on. */
static Dwarf *find_dwarf(struct object *object, enum elf_content content)
{
    for (;;) {
        Dwarf *dwarf = first_dwarf_with(object, content);
        if (dwarf)
            return dwarf;
        /* .debug_frame is stripped along with the rest of the DWARF. */
        size_t count = object->files.count;
        search_for(object, CONTENT_DWARF);
        if (object->files.count == count)
            return NULL;
    }
}

Dwarf *object_dwarf(struct object *object)
{
    return find_dwarf(object, CONTENT_DWARF);
}

Dwarf *object_debug_frame(struct object *object)
{
    object_code(object);
    return find_dwarf(object, CONTENT_DEBUG_FRAME);
}

void object_log(struct object *object, const char *place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *outcome = must_vformat(format, arguments);
    va_end(arguments);
    struct string_pool *strings = &object->store->strings;
    struct object_lookup line = {string_pool_keep(strings, place),
                                 string_pool_keep(strings, outcome)};
    vector_for_each (lookup, &object->lookups) {
        if (lookup->place == line.place && lookup->outcome == line.outcome)
            return;
    }
    vector_push(&object->lookups, line);
}

const struct object_lookup *object_lookups(const struct object *object, size_t *count)
{
    *count = object->lookups.count;
    return object->lookups.items;
}

void object_destroy(struct object *object)
{
    frame_tables_destroy(object->frame_tables);
    vector_for_each (held, &object->files) {
        dwarf_image_deinit(&(*held)->debug);
        elf_file_destroy((*held)->file);
        free(*held);
    }
    vector_deinit(&object->files);
    vector_deinit(&object->segments);
    vector_deinit(&object->symbol_files);
    vector_deinit(&object->lookups);
    table_deinit(&object->tried);
    free(object);
}
