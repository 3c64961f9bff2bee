/*
 * Infers the outer part of cut stacks, for --join. If a whole stack of the same thread, earlier or
 * later, passes through a cut stack's outermost frame with the same return address and the same sp,
 * its outer part is taken over. The stack stays cut if whole stacks disagree about that part, or if
 * the thread was seen to enter that frame's function through more than one chain of callers.
 */
#pragma once

#include "host/profile/profile.h"

struct cut_sample {
    uint64_t sample; /* its index */
    uint64_t place;
    uint32_t replaced; /* its outermost frames, down to the one at `place` */
    uint32_t life;
};

/* What is known of one life of a thread. */
struct joiner_life {
    struct table stack_by_place;
    struct table is_seen;  /* by stack */
    VECTOR(uint32_t) seen; /* the outer parts of its whole stacks, each once */
    bool has_cut;
    struct table roots; /* see find_roots() */
};

/* A zeroed one is empty. */
struct joiner {
    VECTOR(struct joiner_life) lives;
    struct row_list cut;
};

void joiner_deinit(struct joiner *joiner);

/* Stands for one frame at one sp. */
uint64_t joiner_place(uint32_t frame, uint64_t sp);

/* `stack` is the part of a whole stack from its root to `frame`. An `sp` of 0 is not known. */
void joiner_learn(struct joiner *joiner, uint32_t life, uint32_t frame, uint64_t sp,
                  uint32_t stack);

/* In the order of the samples. */
void joiner_add_cut(struct joiner *joiner, struct cut_sample cut);

/* Frees what is known of that life, unless it has cut stacks. */
void joiner_end_life(struct joiner *joiner, uint32_t life);

/* The profile's frames must be named. */
void joiner_repair(struct joiner *joiner, struct profile *profile);
