#include "host/elf/named_section.h"

Elf_Scn *named_section_find(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *found =
            gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (found && !strcmp(found, name))
            return section;
    }
    return NULL;
}

struct cursor named_section_dwarf(Dwarf *dwarf, const char *suffix)
{
    static const char *const prefixes[] = {".debug_", ".zdebug_"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        AUTO_FREE char *name = must_format("%s%s", prefixes[i], suffix);
        GElf_Shdr header = {0};
        /* libdw has decompressed in place all that it could. */
        Elf_Data *data = elf_getdata(named_section_find(dwarf_getelf(dwarf), name, &header), NULL);
        if (data && !(header.sh_flags & SHF_COMPRESSED))
            return cursor_over(data->d_buf, data->d_size);
    }
    return cursor_over(NULL, 0);
}
