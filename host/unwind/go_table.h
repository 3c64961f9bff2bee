/*
 * Rules from the table that Go's own runtime unwinds with, in the format of Go 1.18 and later. It
 * is there even in a program that was linked without DWARF, and it tells what that does not: which
 * functions are roots, and which switch stacks.
 */
#pragma once

#include "host/arch/backend.h"

/* False if the place is not in a Go function. */
bool go_table_find_rule(const struct arch_backend *arch, const struct code_place *place,
                        struct rule *rule);
