#include "host/search/split_dwarf.h"

#include <dwarf.h>

#include "host/search/cached_files.h"
#include "shared/base/cursor.h"

struct skeleton {
    Dwarf_Die die;
    Dwarf_Attribute name_attribute;
    const char *name;
    uint64_t id;
    uint8_t offset_size;
    char *found; /* the absolute path of its .dwo file, or NULL */
};

bool split_dwarf_unit_id(const struct elf_file *file, uint64_t *id)
{
    struct elf_section index;
    if (!(file->contents & CONTENT_SPLIT_DWARF) ||
        elf_file_find_section(file, ".debug_cu_index", &index))
        return false;
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    uint8_t type = 0;
    for (Dwarf_CU *unit = NULL; dwarf && type != DW_UT_split_compile &&
                                !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, NULL, NULL);)
        dwarf_cu_info(unit, NULL, &type, NULL, NULL, id, NULL, NULL);
    dwarf_end(dwarf);
    return type == DW_UT_split_compile;
}

static void consider(void *context, const char *path)
{
    struct skeleton *skeleton = context;
    if (skeleton->found)
        return;
    AUTO_ELF_FILE struct elf_file *file = NULL;
    AUTO_ERROR struct error *error = elf_file_open(path, &file);
    uint64_t id = 0;
    if (!error && split_dwarf_unit_id(file, &id) && id == skeleton->id)
        skeleton->found = realpath(path, NULL);
}

static void consider_in(struct skeleton *skeleton, const char *folder, const char *name)
{
    AUTO_FREE char *path = must_format("%s/%s", name[0] == '/' ? "" : folder, name);
    consider(skeleton, path);
}

static void find_dwo(struct search_scope *scope, const char *place, struct skeleton *skeleton)
{
    AUTO_FREE char *beside = must_format("%.*s.", (int)(basename(place) - place), place);
    consider_in(skeleton, beside, skeleton->name);
    consider_in(skeleton, beside, basename(skeleton->name));
    for (size_t i = 0; i < scope->search.symbol_count && !skeleton->found; i++) {
        for (const struct tree_file *file =
                 file_tree_by_name(search_scope_tree(scope, i), skeleton->name);
             file; file = file->next_by_name)
            consider(skeleton, file->path);
    }
    Dwarf_Attribute folder;
    consider_in(skeleton,
                dwarf_formstring(dwarf_attr(&skeleton->die, DW_AT_comp_dir, &folder)) ?: ".",
                skeleton->name);
    cached_files_visit(cached_files_split_key(skeleton->id), consider, skeleton);
}

static bool read_skeleton(Dwarf_CU *unit, struct skeleton *out)
{
    uint8_t type;
    *out = (struct skeleton){0};
    if (dwarf_cu_info(unit, NULL, &type, &out->die, NULL, &out->id, NULL, &out->offset_size) ||
        type != DW_UT_skeleton)
        return false;
    out->name =
        dwarf_formstring(dwarf_attr(&out->die, DW_AT_dwo_name, &out->name_attribute)
                             ?: dwarf_attr(&out->die, DW_AT_GNU_dwo_name, &out->name_attribute));
    return out->name;
}

/* Where the file holds the name's offset into .debug_str, or NULL. See DWARF 5, section 7.5.5. */
static uint8_t *name_offset_slot(const struct elf_file *file, struct skeleton *skeleton)
{
    uint8_t *value = skeleton->name_attribute.valp;
    unsigned form = skeleton->name_attribute.form;
    size_t position = (uintptr_t)value - (uintptr_t)file->bytes;
    if (position > file->size - skeleton->offset_size)
        return NULL;
    if (form == DW_FORM_strp)
        return value;

    bool is_fixed = form >= DW_FORM_strx1 && form <= DW_FORM_strx4;
    struct elf_section offsets;
    Dwarf_Attribute attribute;
    Dwarf_Word base;
    if ((!is_fixed && form != DW_FORM_strx) ||
        !elf_file_find_section(file, ".debug_str_offsets", &offsets) ||
        dwarf_formudata(dwarf_attr(&skeleton->die, DW_AT_str_offsets_base, &attribute), &base))
        return NULL;
    struct cursor index = cursor_over(value, file->size - position);
    struct cursor table = cursor_over(offsets.bytes, offsets.header.sh_size);
    cursor_take(&table, base);
    cursor_take(&table,
                skeleton->offset_size * (is_fixed ? cursor_uint(&index, form - DW_FORM_strx1 + 1)
                                                  : cursor_varint(&index)));
    return (uint8_t *)cursor_take(&table, skeleton->offset_size);
}

static void report_missing(struct file_set *set, const char *first, size_t count)
{
    file_set_log(set, first, "not found: %zu .dwo file%s missing", count,
                 count == 1 ? " is" : "s are");
    search_scope_warn(set->scope, set->path,
                      "cannot name all inlined functions of %s: %zu of its .dwo files, such as %s, "
                      "cannot be found or are from another build; add their folder with --symbols",
                      set->path, count, first);
}

struct error *split_dwarf_link(struct file_set *set, struct held_file *held)
{
    struct dwarf_image *image = &held->parsed->debug;
    struct elf_section strings;
    if (!elf_file_find_section(image->file, ".debug_str", &strings) || !strings.bytes)
        return NULL;
    /* A .dwo file's addresses stay behind in this section, so without it there is none. */
    if (!elf_file_find_section(image->file, ".debug_addr", &(struct elf_section){0}) &&
        !elf_file_find_section(image->file, ".zdebug_addr", &(struct elf_section){0}))
        return NULL;
    AUTO_BUFFER struct buffer paths = {0};
    const char *first_missing = NULL;
    size_t missing = 0;
    for (Dwarf_CU *unit = NULL;
         !dwarf_get_units(image->dwarf, unit, &unit, NULL, NULL, NULL, NULL);) {
        struct skeleton skeleton;
        if (!read_skeleton(unit, &skeleton))
            continue;
        find_dwo(set->scope, held->place, &skeleton);
        AUTO_FREE char *found = skeleton.found;
        if (!found && !missing++)
            first_missing = skeleton.name;
        uint8_t *slot = found ? name_offset_slot(image->file, &skeleton) : NULL;
        if (!slot)
            continue;
        if (!paths.size)
            file_set_log(set, found, "used for inlined functions, with any other .dwo files");
        uint64_t offset = strings.header.sh_size + paths.size;
        memcpy(slot, &offset, skeleton.offset_size);
        buffer_put_string(&paths, found);
    }
    if (missing)
        report_missing(set, first_missing, missing);
    /* libdw opens a .dwo file late, and the next job may find more of them. */
    if (missing || paths.size)
        parsed_file_do_not_keep(held->parsed);
    return paths.size ? dwarf_image_extend(image, &strings, &paths) : NULL;
}
