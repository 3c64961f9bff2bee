#include "shared/model/registers.h"

#include <string.h>

enum arch registers_from_perf(enum arch kernel, bool is_32_bit, uint64_t mask,
                              const uint8_t *values, struct registers *out)
{
    enum arch task = is_32_bit ? arch_of_32_bit_task(kernel) : kernel;
    const struct arch_info *info = &arch_table[task];
    const uint8_t *number = info->dwarf_numbers;
    out->known = 0;
    for (uint64_t left = mask | info->perf_slots; left; left &= left - 1) {
        uint64_t slot = left & -left, value;
        if (slot & mask & info->perf_slots) {
            memcpy(&value, values, sizeof(value));
            registers_set(out, *number, is_32_bit ? (uint32_t)value : value);
        }
        values += slot & mask ? sizeof(value) : 0;
        number += (slot & info->perf_slots) != 0;
    }
    bool usable = registers_has(out, registers_pc(task)) && registers_has(out, registers_sp(task));
    return usable ? task : ARCH_UNKNOWN;
}
