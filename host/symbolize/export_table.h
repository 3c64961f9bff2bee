/* The dynamic symbols of a file that has no section headers, as sstrip leaves it. */
#pragma once

#include <gelf.h>

#include "shared/base/cursor.h"

/* All of it belongs to the Elf handle. */
struct export_table {
    Elf_Data *entries;
    Elf_Data *versions; /* or NULL */
    struct cursor names;
};

/* Goes by the dynamic segment. */
bool export_table_find(Elf *elf, struct export_table *out);

/* The executable segment that holds `address`. */
bool export_table_segment(Elf *elf, uint64_t address, GElf_Phdr *out);
