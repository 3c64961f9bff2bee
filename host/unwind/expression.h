/* Evaluates the DWARF expressions of CFI rows. */
#pragma once

#include "host/unwind/frame_state.h"
#include "shared/base/cursor.h"

struct expression_context {
    const struct stack_view *stack;
    struct frame_state *state;
    const uint64_t *cfa; /* starts out on the stack; NULL for the CFA's own expression */
};

/* `*is_value` is false if the result is the address at which the value is kept. */
enum stack_end expression_evaluate(const struct expression_context *context, struct cursor code,
                                   uint64_t *result, bool *is_value);
