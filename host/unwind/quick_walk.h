/* The inner loop of a walk, for ordinary frames. It tracks only sp, fp and the pc. */
#pragma once

#include "host/unwind/walk.h"

/*
 * Takes steps from the walk's last frame for as long as they have a quick rule and succeed. It
 * leaves the walk and `state` as step_to_caller() and walk_push() would, so those can handle the
 * frame that stopped it.
 */
void quick_walk(const struct walk_input *input, const struct stack_view *stack,
                struct frame_state *state, struct walk *walk);
