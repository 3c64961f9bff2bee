/* Sections by name. A NULL file has none. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "shared/base/cursor.h"

/* The first section of that name, with its header, or NULL. */
Elf_Scn *named_section_find(Elf *elf, const char *name, GElf_Shdr *header);

/* The decompressed bytes of .debug_SUFFIX or .zdebug_SUFFIX; empty if there is neither. */
struct cursor named_section_dwarf(Dwarf *dwarf, const char *suffix);
