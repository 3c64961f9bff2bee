/* Evaluates the DWARF expressions of CFI rows. */
#pragma once

#include <elfutils/libdw.h>

#include "host/unwind/frame_state.h"

struct expression_context {
    const struct stack_view *stack;
    struct frame_state *state;
    uint64_t cfa;
};

/* `*is_value` is false if the result is the address at which the value is kept. */
enum stack_end expression_evaluate(const struct expression_context *context, const Dwarf_Op *ops,
                                   size_t count, uint64_t *result, bool *is_value);
