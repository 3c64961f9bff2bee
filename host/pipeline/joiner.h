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
    uint64_t root;   /* what its life's own table said of the place, once that life has ended */
};

/* What is known of one life of a thread. */
struct joiner_life {
    struct table stack_by_place; /* but for the first place of each stack */
    VECTOR(size_t) cut;          /* indexes into the joiner's */
    bool has_ended;
};

/* A zeroed one is empty. */
struct joiner {
    /* Most stacks are only ever seen at one place, and those need no table. */
    VECTOR(uint64_t) first_place_by_stack;
    VECTOR(struct joiner_life) lives;
    VECTOR(struct cut_sample) cut;
};

void joiner_deinit(struct joiner *joiner);

/* Stands for one frame of one thread's life, at one sp. Never 0. */
uint64_t joiner_place(uint32_t life, uint32_t frame, uint64_t sp);

/* `stack` is the part of a whole stack from its root to that place. */
void joiner_learn(struct joiner *joiner, uint32_t life, uint64_t place, uint32_t stack);
void joiner_add_cut(struct joiner *joiner, uint32_t life, struct cut_sample cut);

/* Frees what is known of that life. A stack that is cut after this stays cut. */
void joiner_end_life(struct joiner *joiner, uint32_t life);

void joiner_repair(struct joiner *joiner, struct profile *profile);
