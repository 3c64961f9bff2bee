/*
 * Finds where a function starts and ends from the unwind tables, which survive stripping:
 * .eh_frame, .debug_frame and .ARM.exidx.
 */
#pragma once

#include "host/objects/object.h"

struct function_range {
    uint64_t start, end; /* link-time addresses, without the Thumb bit; `end` is outside */
    bool merged;         /* may hold several functions: linkers merge equal .ARM.exidx entries */
};

/* False where no entry covers `address`, or the entry only says that there is no unwinding. */
bool function_range_find(struct object *object, uint64_t address, struct function_range *out);
