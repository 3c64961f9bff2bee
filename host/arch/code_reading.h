/*
 * Derives a rule from the code, for instruction sets with a link register. It compares two paths:
 * the "way ahead", from the pc to a return, and the "way here", from the function's entry to the
 * pc.
 */
#pragma once

#include "host/arch/path_search.h"

/* The place's mode must be set, even if it was interrupted. False without a sure answer. */
bool code_reading_find_rule(const struct instruction_set *set, const struct code_place *place,
                            struct rule *rule);

/* Whether the forward path is a simple return: based on sp, and without passing a call. */
bool code_reading_returns(const struct instruction_set *set, const struct code_place *place);

/* Whether two rules could be of one frame. */
bool code_reading_agrees(const struct rule *a, const struct rule *b);

/*
 * Before version 15, and on 32-bit ARM still, clang describes a frame only once its prologue is
 * over, and no epilogue at all. Replaces a rule from CFI that the code plainly contradicts.
 */
void code_reading_correct(const struct instruction_set *set, const struct code_place *place,
                          struct rule *rule);
