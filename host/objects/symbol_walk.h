/*
 * Goes through the symbols of a file or an object:
 *
 *     for (struct symbol_walk walk = symbols_of_file(file, false); symbol_walk_next(&walk);)
 *
 * Of each kind of table it reads a file's first, since copies of one could multiply the work.
 */
#pragma once

#include <gelf.h>

#include "host/objects/object.h"

struct symbol_walk {
    /* The present symbol. */
    Elf *file;
    GElf_Sym symbol;
    const char *name; /* never NULL */

    /* Private. */
    Elf *const *later_files;
    size_t later_count;
    bool with_exports, in_exports;
    Elf_Data *entries;
    size_t names;
    int index;
};

/* `with_exports` adds .dynsym to .symtab. A NULL file has no symbols. */
struct symbol_walk symbols_of_file(Elf *file, bool with_exports);

/* Of all its symbol files, the best first. This may search for them. */
struct symbol_walk symbols_of_object(struct object *object, bool with_exports);

bool symbol_walk_next(struct symbol_walk *walk);

/* The SHF_ flags of the present symbol's section, or 0 if it has none. */
uint64_t symbol_walk_section_flags(const struct symbol_walk *walk);
