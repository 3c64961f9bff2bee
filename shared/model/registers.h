/*
 * A task's user registers, by their DWARF numbers. This module converts from perf's numbering,
 * which depends on the kernel's architecture and not on the task's.
 */
#pragma once

#include <stdint.h>

#include "shared/model/arch.h"

enum { REGISTER_COUNT = 33 };

struct registers {
    uint64_t known; /* bit n is set if values[n] is valid */
    uint64_t values[REGISTER_COUNT];
};

static inline bool registers_has(const struct registers *registers, uint64_t number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->known |= UINT64_C(1) << number;
    registers->values[number] = value;
}

static inline void registers_forget(struct registers *registers, unsigned number)
{
    registers->known &= ~(UINT64_C(1) << number);
}

static inline unsigned registers_sp(enum arch arch)
{
    static const uint8_t numbers[ARCH_COUNT] = {
        [ARCH_ARM64] = 31, [ARCH_ARM] = 13, [ARCH_X86_64] = 7, [ARCH_X86] = 4};
    return numbers[arch];
}

static inline unsigned registers_fp(enum arch arch)
{
    static const uint8_t numbers[ARCH_COUNT] = {
        [ARCH_ARM64] = 29, [ARCH_ARM] = 11, [ARCH_X86_64] = 6, [ARCH_X86] = 5};
    return numbers[arch];
}

static inline unsigned registers_pc(enum arch arch)
{
    static const uint8_t numbers[ARCH_COUNT] = {
        [ARCH_ARM64] = 32, [ARCH_ARM] = 15, [ARCH_X86_64] = 16, [ARCH_X86] = 8};
    return numbers[arch];
}

/* The value for perf_event_attr.sample_regs_user. */
uint64_t registers_perf_mask(enum arch kernel);

/* Converts a sample's registers, one 64-bit value for each bit of `mask`. Returns the task's arch.
 */
enum arch registers_from_perf(enum arch kernel, bool is_32_bit, uint64_t mask,
                              const uint8_t *values, struct registers *out);
