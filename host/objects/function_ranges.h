/*
 * Where functions start and end, according to the unwind tables, which stripping leaves alone:
 * .eh_frame, .debug_frame and .ARM.exidx. An object's tables are read on its first lookup.
 */
#pragma once

#include "host/objects/object.h"
#include "shared/table.h"

struct function_range {
    uint64_t start, end; /* link-time addresses, without the Thumb bit; `end` is outside */
    bool merged;         /* may hold several functions: linkers merge equal .ARM.exidx entries */
};

/* For the objects of one store. A zeroed one is empty. One thread. */
struct function_ranges {
    struct table by_object;
};

/* False where no entry covers `address`, or the entry only says that there is no unwinding. */
bool function_ranges_find(struct function_ranges *ranges, struct object *object, uint64_t address,
                          struct function_range *out);

void function_ranges_deinit(struct function_ranges *ranges);
