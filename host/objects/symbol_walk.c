#include "host/objects/symbol_walk.h"

static void open_table(struct symbol_walk *walk, Elf *file, bool exports)
{
    walk->file = file;
    walk->in_exports = exports;
    walk->entries = NULL;
    walk->index = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) &&
            header.sh_type == (exports ? SHT_DYNSYM : SHT_SYMTAB)) {
            walk->entries = elf_getdata(section, NULL);
            walk->names = header.sh_link;
            return;
        }
    }
}

struct symbol_walk symbols_of_file(Elf *file, bool with_exports)
{
    struct symbol_walk walk = {.with_exports = with_exports};
    open_table(&walk, file, false);
    return walk;
}

struct symbol_walk symbols_of_object(struct object *object, bool with_exports)
{
    struct symbol_walk walk = symbols_of_file(NULL, with_exports);
    walk.later_files = object_symbol_files(object, &walk.later_count);
    return walk;
}

bool symbol_walk_next(struct symbol_walk *walk)
{
    while (!walk->entries || !gelf_getsym(walk->entries, ++walk->index, &walk->symbol)) {
        if (walk->with_exports && !walk->in_exports) {
            open_table(walk, walk->file, true);
        } else if (walk->later_count) {
            walk->later_count--;
            open_table(walk, *walk->later_files++, false);
        } else {
            return false;
        }
    }
    walk->name = elf_strptr(walk->file, walk->names, walk->symbol.st_name) ?: "";
    return true;
}

uint64_t symbol_walk_section_flags(const struct symbol_walk *walk)
{
    GElf_Shdr header;
    bool found = gelf_getshdr(elf_getscn(walk->file, walk->symbol.st_shndx), &header);
    return found ? header.sh_flags : 0;
}
