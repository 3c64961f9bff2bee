/* Gives a relocatable file, such as a kernel module, the addresses that a linker would. */
#pragma once

#include "host/elf/elf_file.h"

/*
 * Places the allocated sections one after another. Stripping keeps their order and sizes, so all
 * files of one build agree. Linked files, and JIT images that are already placed, stay as they are.
 */
struct error *relocatable_place(struct elf_file *file);

/* Applies the relocations of the debug sections, which must not be compressed. */
void relocatable_apply(struct elf_file *file);

/* An entry of a REL or a RELA section, in any kind of file. The addend of a REL entry is 0. */
bool relocatable_read_entry(Elf_Data *entries, int index, GElf_Rela *out);
