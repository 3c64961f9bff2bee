/* Rules from .eh_frame and .debug_frame. */
#pragma once

#include "host/arch/backend.h"

/* False if no sound entry covers the place. */
bool cfi_find_rule(const struct arch_backend *arch, const struct code_place *place,
                   struct rule *rule);
