/* One path through some code, with its symbolic effect on the registers and the stack. */
#pragma once

#include "host/arch/rule.h"

/* A value in terms of the registers at the start of the path. A zeroed value is unknown. */
struct value {
    enum { VALUE_UNKNOWN, VALUE_CONSTANT, VALUE_OFFSET, VALUE_LOADED } kind : 8;
    uint8_t base;
    int32_t offset; /* the constant; or added to the base, and if loaded, the word stored there */
};

enum { PATH_STORES = 32 };

struct code_path {
    uint64_t address; /* of the next instruction, with the Thumb bit */
    uint8_t it_state; /* Thumb's ITSTATE */
    uint8_t assumed;  /* 1 + the ARM condition that is taken to hold, or 0 */
    bool has_called;
    uint8_t store_count;
    struct value registers[REGISTER_COUNT];
    struct path_store {
        struct value address, value;
    } stores[PATH_STORES];
};

/* What a calling convention promises. */
struct convention {
    uint8_t sp, lr;
    uint64_t preserved;      /* by a call; only those that the instruction set's reader tracks */
    uint64_t frame_pointers; /* those of them that may hold a frame's base */
};

#define UNKNOWN_VALUE ((struct value){0})

static inline struct value value_constant(uint32_t constant)
{
    return (struct value){VALUE_CONSTANT, 0, (int32_t)constant};
}

static inline struct value value_of_register(unsigned number)
{
    return (struct value){VALUE_OFFSET, number, 0};
}

static inline bool value_equal(struct value a, struct value b)
{
    return a.kind && a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

struct value value_plus(struct value value, uint32_t amount);
struct value value_add(struct value a, struct value b, bool subtracts);

static inline int32_t signed_field(uint32_t instruction, unsigned low, unsigned width)
{
    return (int32_t)(instruction << (32 - low - width)) >> (32 - width);
}

struct code_path path_begin(uint64_t address);
struct value path_load(const struct code_path *path, struct value address);
void path_store(struct code_path *path, struct value address, struct value value);

/* Forgets the registers that a call may change. */
void path_call(struct code_path *path, const struct convention *convention);

/* The rule where the path began, given that it now returns. False if it broke the convention. */
bool path_rule_at_start(const struct code_path *path, const struct convention *convention,
                        struct rule *rule);

/* The rule where the path is now, given that it began at a function's entry. */
bool path_rule_at_end(const struct code_path *path, const struct convention *convention,
                      unsigned cfa_register, struct rule *rule);
