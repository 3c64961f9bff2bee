/*
 * Repairs cut stacks. If a whole stack of the same thread, earlier or later, passes through a cut
 * stack's outermost frame with the same return address and the same sp, its outer part is taken
 * over. If whole stacks disagree about what lies beyond, the stack stays cut.
 */
#pragma once

#include "host/profile/profile.h"

struct cut_sample {
    size_t sample;
    uint64_t place;
    size_t replaced; /* its outermost frames, down to the one at `place` */
};

/* A zeroed one is empty. */
struct joiner {
    /* Most stacks are only ever seen at one place, and those need no table. */
    VECTOR(uint64_t) first_place_by_stack;
    struct table stack_by_later_place;
    VECTOR(struct cut_sample) cut;
};

void joiner_deinit(struct joiner *joiner);

/* Stands for one frame of one thread's life, at one sp. Never 0. */
uint64_t joiner_place(uint32_t life, uint32_t frame, uint64_t sp);

/* `stack` is the part of a whole stack from its root to that place. */
void joiner_learn(struct joiner *joiner, uint64_t place, uint32_t stack);

void joiner_repair(const struct joiner *joiner, struct profile *profile);
