/*
 * Enters walks into the profile's table of stacks, and tells the joiner of them. The outer part
 * that a walk shares with its thread's last one costs only the comparison.
 */
#pragma once

#include "host/pipeline/frames.h"
#include "host/pipeline/joiner.h"
#include "host/unwind/walk.h"

enum { CACHED_STACKS = 64 };

/* A finished walk, wherever its frames are kept. The fields are those of struct walk. */
struct walk_result {
    enum stack_end end;
    bool continued, had_no_stack;
    uint32_t count, chained;
    const struct walk_frame *frames;
};

static inline struct walk_result walk_result_of(const struct walk *walk)
{
    return (struct walk_result){walk->end,   walk->continued, walk->had_no_stack,
                                walk->count, walk->chained,   walk->frames};
}

struct cached_frame {
    const struct site *site;
    uint64_t sp;
    uint32_t frame, stack;
};

/* The last stack of one of the threads that share the slot. */
struct stack_slot {
    uint32_t life;
    size_t learned;                     /* how many of its frames the joiner knows */
    VECTOR(struct cached_frame) frames; /* root first */
};

/* A zeroed one is empty. */
struct user_stacks {
    struct stack_slot slots[CACHED_STACKS];
    struct joiner joiner;
};

void user_stacks_deinit(struct user_stacks *stacks);

/* The stack of the sample that the profile gets next. Without `join`, the joiner is left out. */
uint32_t user_stacks_add(struct user_stacks *stacks, struct frames *frames, uint32_t life,
                         const struct walk_result *walk, bool join);
