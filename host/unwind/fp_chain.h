/*
 * Uses the kernel's walk of frame pointers. That walk passes over the caller of any function that
 * keeps no frame record, so each function's rule has to bear it out.
 */
#pragma once

#include "host/unwind/walk.h"

/* Leads a walk on from where its snapshot gave out, if the chain can. `state` is its last frame's.
 */
void fp_chain_continue(const struct walk_input *input, const struct frame_state *state,
                       struct walk *walk);

/*
 * For a sample that has nothing but a chain. All of it is kept, as its recorder would show it, and
 * the result says whether a frame is missing from it.
 */
enum stack_end fp_chain_take(const struct walk_input *input, struct walk *walk);
