/* The .dwo files of -gsplit-dwarf. Packages (.dwp) are not read. */
#pragma once

#include "host/search/file_set.h"

/*
 * Finds the .dwo file of each skeleton unit. libdw looks only where the compiler wrote it, so each
 * unit's name for it is replaced, in memory, with the path that was found.
 */
struct error *split_dwarf_link(struct file_set *set, struct held_file *held);

/* False if this is no .dwo file. */
bool split_dwarf_unit_id(const struct elf_file *file, uint64_t *id);
