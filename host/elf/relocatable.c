#include "host/elf/relocatable.h"

#include "shared/base/affix.h"

/* No section starts at 0, which marks discarded code in DWARF, or where another one ends. */
enum { SECTION_SPACING = 0x1000 };

static bool came_placed(const struct elf_file *file)
{
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        if ((section.header.sh_flags & SHF_EXECINSTR) && section.header.sh_addr)
            return !file->build_id.kind;
    }
    return false;
}

struct error *relocatable_place(struct elf_file *file)
{
    if (file->header.e_type != ET_REL || file->is_placed || came_placed(file))
        return NULL;
    file->is_placed = true;
    uint64_t end = 0;
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        if (!(section.header.sh_flags & SHF_ALLOC))
            continue;
        section.header.sh_addr = (end / SECTION_SPACING + 1) * SECTION_SPACING;
        end = section.header.sh_addr + section.header.sh_size;
        elf_file_put_section(file, file->bytes, &section);
    }
    return elf_file_reload(file);
}

/* The number of bytes that an absolute relocation writes, or 0 for kinds that locate no code. */
static size_t absolute_width(enum arch arch, unsigned type)
{
    const struct arch_info *info = &arch_table[arch];
    if (!type)
        return 0;
    if (type == info->relocations.word)
        return info->word_size;
    return type == info->relocations.absolute_32 || type == info->relocations.signed_32 ? 4 : 0;
}

bool relocatable_read_entry(Elf_Data *entries, int index, GElf_Rela *out)
{
    if (entries->d_type == ELF_T_RELA)
        return gelf_getrela(entries, index, out);
    GElf_Rel plain;
    if (!gelf_getrel(entries, index, &plain))
        return false;
    *out = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

static void apply_section(struct elf_file *file, const struct elf_section *relocations,
                          const struct elf_section *target)
{
    Elf_Data *entries = elf_getdata(elf_getscn(file->elf, relocations->index), NULL);
    Elf_Data *symbols = elf_getdata(elf_getscn(file->elf, relocations->header.sh_link), NULL);
    GElf_Rela entry;
    for (int i = 0; entries && symbols && relocatable_read_entry(entries, i, &entry); i++) {
        size_t width = absolute_width(file->arch, GELF_R_TYPE(entry.r_info));
        GElf_Sym symbol;
        uint64_t value, addend = entry.r_addend;
        if (!width || width > target->header.sh_size ||
            entry.r_offset > target->header.sh_size - width ||
            !gelf_getsym(symbols, GELF_R_SYM(entry.r_info), &symbol) ||
            !elf_symbol_address(file->elf, &symbol, &value))
            continue;
        if (relocations->header.sh_type == SHT_REL)
            memcpy(&addend, target->bytes + entry.r_offset, width);
        value += addend;
        memcpy(target->bytes + entry.r_offset, &value, width);
    }
}

void relocatable_apply(struct elf_file *file)
{
    if (file->header.e_type != ET_REL)
        return;
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        if (section.header.sh_type != SHT_RELA && section.header.sh_type != SHT_REL)
            continue;
        struct elf_section target = {.index = section.header.sh_info - 1};
        if (elf_file_next_section(file, &target) && target.bytes &&
            has_prefix(target.name, ".debug_"))
            apply_section(file, &section, &target);
    }
}
