/*
 * Reads a rule off x86-64 code that has no CFI, such as V8's builtins and hand-written assembly. It
 * follows the code from the pc to a return, or else from the function's start to the pc.
 */
#pragma once

#include "host/arch/backend.h"

/* False without a sure answer. */
bool x86_code_find_rule(const struct code_place *place, struct rule *rule);
