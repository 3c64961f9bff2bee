/*
 * Repairs cut stacks. If a whole stack of the same thread, earlier or later, passes through a cut
 * stack's outermost frame with the same return address and the same sp, its outer part is taken
 * over. If whole stacks disagree about what lies beyond, the stack stays cut.
 */
#pragma once

#include "host/profile/profile.h"
#include "host/unwind/walk.h"

struct cut_sample {
    size_t sample;
    uint64_t place;
    size_t replaced; /* its outermost frames, down to the one at `place` */
};

struct joiner {
    struct table stack_by_place;
    VECTOR(struct cut_sample) cut;
};

void joiner_deinit(struct joiner *joiner);

/* `stack` is the node of the walk's leaf, and `sample` the index that the sample will have. */
void joiner_add(struct joiner *joiner, const struct profile *profile, uint32_t life,
                const struct walk *walk, uint32_t stack, size_t sample);

void joiner_repair(const struct joiner *joiner, struct profile *profile);
