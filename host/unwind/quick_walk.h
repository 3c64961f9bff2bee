/* The inner loop of a walk: ordinary frames, with only sp, fp and the pc in hand. */
#pragma once

#include "host/unwind/walk.h"

/*
 * Takes as many steps from the walk's last frame as have a quick rule and go well. It leaves the
 * walk and `state` as step_to_caller() and walk_push() would, so those deal with whatever stops it.
 */
void quick_walk(const struct walk_input *input, const struct stack_view *stack,
                struct frame_state *state, struct walk *walk);
