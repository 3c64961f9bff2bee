/* Rules from .eh_frame and .debug_frame, which libdw parses. */
#pragma once

#include "host/unwind/arch.h"
#include "host/unwind/rule_pool.h"

/* The rows that have been reduced, by object. A zeroed one is empty. It must outlive its rules'
 * use. */
struct cfi {
    struct table by_object;
    struct rule_pool rules;
};

void cfi_deinit(struct cfi *cfi);

/* False if no entry covers the place. */
bool cfi_find_rule(struct cfi *cfi, const struct unwind_arch *arch, const struct code_place *place,
                   struct rule *rule);
