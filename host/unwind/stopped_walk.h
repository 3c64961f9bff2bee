/*
 * Walks a stopped thread. Unlike a sample it has all of its stack, and perhaps two; and it may have
 * jumped out of all code, or have recursed until the stack was full.
 */
#pragma once

#include "host/unwind/walk.h"
#include "shared/model/stopped_thread.h"

/* Of a stack that is too deep for a walk, this many of the innermost frames are kept. */
enum { STOPPED_INNER_FRAMES = WALK_MAX_FRAMES / 2 };

/* The thread as a sample, which `input` must point to. It borrows the stack. */
struct sample_event stopped_walk_sample(const struct stopped_thread *thread);

/* Returns how many frames were left out after the first STOPPED_INNER_FRAMES. */
uint32_t stopped_walk(const struct walk_input *input, const struct stopped_thread *thread,
                      struct walk *walk);
