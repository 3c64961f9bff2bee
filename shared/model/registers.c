#include "shared/model/registers.h"

#include <string.h>

enum { UNUSED = -1 };

uint64_t registers_perf_mask(enum arch kernel)
{
    switch (kernel) {
    case ARCH_ARM64:
        return (UINT64_C(1) << 33) - 1; /* not VG, which software events refuse */
    case ARCH_ARM:
        return 0xffff;
    case ARCH_X86_64:
        return 0xff01ff; /* neither the flags nor the segments */
    default:
        return 0;
    }
}

static int dwarf_number(enum arch task, unsigned slot)
{
    /* ax, bx, cx, dx, si, di, bp, sp, ip */
    static const uint8_t x86_64[] = {0, 3, 2, 1, 4, 5, 6, 7, 16};
    static const uint8_t x86[] = {0, 3, 1, 2, 6, 7, 5, 4, 8};
    switch (task) {
    case ARCH_ARM64:
        return slot <= 32 ? (int)slot : UNUSED;
    case ARCH_ARM:
        /* An arm64 kernel has the pc in slot 32, and before 5.12 something else in slot 15. */
        return slot <= 15 ? (int)slot : slot == 32 ? 15 : UNUSED;
    case ARCH_X86_64:
        return slot < sizeof(x86_64) ? x86_64[slot] : slot / 8 == 2 ? (int)slot - 8 : UNUSED;
    case ARCH_X86:
        return slot < sizeof(x86) ? x86[slot] : UNUSED;
    default:
        return UNUSED;
    }
}

enum arch registers_from_perf(enum arch kernel, bool is_32_bit, uint64_t mask,
                              const uint8_t *values, struct registers *out)
{
    enum arch task = kernel;
    if (is_32_bit)
        task = kernel == ARCH_ARM64 ? ARCH_ARM : kernel == ARCH_X86_64 ? ARCH_X86 : kernel;

    out->known = 0;
    for (; mask; mask &= mask - 1, values += sizeof(uint64_t)) {
        int number = dwarf_number(task, __builtin_ctzll(mask));
        uint64_t value;
        memcpy(&value, values, sizeof(value));
        if (number != UNUSED)
            registers_set(out, number, is_32_bit ? (uint32_t)value : value);
    }
    bool usable = registers_has(out, registers_pc(task)) && registers_has(out, registers_sp(task));
    return usable ? task : ARCH_UNKNOWN;
}
