/* Which DWARF unit describes which code. */
#pragma once

#include <elfutils/libdw.h>

#include "host/symbolize/span_map.h"

/*
 * Fills an empty map. Its values are the complements of the offsets of the units' own entries. A
 * range that starts outside `code` belongs to a function that the linker discarded.
 */
void unit_map_fill(struct span_map *map, Dwarf *dwarf, const struct span_map *code);

/*
 * In a large file, keeps the kernel from mapping more than this unit as it is read. Each call can
 * add two mappings to the process, so it is for the first few units alone.
 */
void unit_will_be_read(Dwarf_Die *unit);
