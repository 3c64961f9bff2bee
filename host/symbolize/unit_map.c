#include "host/symbolize/unit_map.h"

#include <dwarf.h>
#include <sys/mman.h>

#include "host/elf/dwarf_image.h"
#include "host/elf/named_section.h"
#include "host/symbolize/scope_tree.h"

/* The sets of .debug_aranges, each after its unit's offset, by that offset. */
struct range_sets {
    VECTOR(struct cursor) sets;
    struct table by_unit; /* to 1 + an index */
};

static void range_sets_deinit(struct range_sets *sets)
{
    vector_deinit(&sets->sets);
    table_deinit(&sets->by_unit);
}

/* libdw would sort the ranges, and refuse all for one that is odd. */
static void find_sets(Dwarf *dwarf, struct range_sets *out)
{
    struct cursor in = named_section_dwarf(dwarf, "aranges");
    for (uint32_t size; (size = cursor_u32(&in)) && size != UINT32_MAX;) {
        struct cursor set = cursor_slice(&in, size);
        if (cursor_u16(&set) != 2)
            continue;
        uint32_t unit = cursor_u32(&set);
        /* A unit that has two sets is left to its own entry. */
        vector_push(&out->sets, table_get(&out->by_unit, unit) ? cursor_over(NULL, 0) : set);
        table_put(&out->by_unit, unit, out->sets.count);
    }
}

static bool map_set(struct cursor set, const struct span_map *code, size_t value,
                    struct span_map *map)
{
    enum { PADDING = 4 };
    size_t before = map->spans.count;
    uint8_t width = cursor_u8(&set);
    if ((width != sizeof(uint32_t) && width != sizeof(uint64_t)) || cursor_u8(&set))
        return false;
    for (cursor_take(&set, PADDING); cursor_left(&set);) {
        uint64_t start = cursor_uint(&set, width), size = cursor_uint(&set, width);
        if (span_map_find(code, start))
            span_map_add(map, start, start + size, value);
    }
    return map->spans.count > before;
}

static void map_own_ranges(Dwarf *dwarf, Dwarf_Off entry, const struct span_map *code,
                           struct span_map *map)
{
    Dwarf_Die die;
    uint8_t type;
    if (dwarf_offdie(dwarf, entry, &die) &&
        !dwarf_cu_info(die.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) &&
        (type == DW_UT_compile || type == DW_UT_skeleton))
        map_die_ranges(&die, code, ~entry, map);
}

/*
 * .debug_aranges lacks the units that clang compiled. Several units can claim one C++ inline
 * function. The linker kept the first copy, so the first unit wins.
 */
void unit_map_fill(struct span_map *map, Dwarf *dwarf, const struct span_map *code)
{
    AUTO(range_sets_deinit) struct range_sets sets = {0};
    find_sets(dwarf, &sets);
    size_t header_size;
    for (Dwarf_Off unit = 0, next;; unit = next) {
        if (dwarf_next_unit(dwarf, unit, &next, &header_size, NULL, NULL, NULL, NULL, NULL, NULL) ||
            next <= unit)
            break;
        uint64_t number = table_get(&sets.by_unit, unit);
        if (!number || !map_set(sets.sets.items[number - 1], code, ~(unit + header_size), map))
            map_own_ranges(dwarf, unit + header_size, code, map);
    }
    span_map_flatten(map);
}

void unit_will_be_read(Dwarf_Die *unit)
{
    Dwarf *dwarf = dwarf_cu_getdwarf(unit->cu);
    struct cursor info = named_section_dwarf(dwarf, "info");
    Dwarf_Off start = dwarf_dieoffset(unit) - dwarf_cuoffset(unit), end;
    if (cursor_left(&info) < DWARF_LARGE_INFO_SIZE ||
        dwarf_next_unit(dwarf, start, &end, NULL, NULL, NULL, NULL, NULL, NULL, NULL) ||
        end > cursor_left(&info))
        return;
    size_t lead = (uintptr_t)(info.at + start) % getpagesize();
    madvise((uint8_t *)info.at + start - lead, lead + end - start, MADV_SEQUENTIAL);
}
