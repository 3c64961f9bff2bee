#include "host/pipeline/joiner.h"

#include <xxhash.h>

#define AMBIGUOUS UINT64_MAX

void joiner_deinit(struct joiner *joiner)
{
    table_deinit(&joiner->stack_by_place);
    vector_deinit(&joiner->cut);
}

static uint64_t place_of(uint32_t life, const struct walk_frame *frame)
{
    uint64_t fields[] = {frame->sp, (uint64_t)life << 32 | frame->site->frame};
    return XXH3_64bits(fields, sizeof(fields));
}

static void learn(struct joiner *joiner, const struct profile *profile, uint32_t life,
                  const struct walk *walk, uint32_t stack)
{
    for (size_t i = 0; i < walk->count; i++, stack = profile->stacks.items[stack].parent) {
        if (!walk->frames[i].sp)
            continue;
        uint64_t place = place_of(life, &walk->frames[i]);
        uint64_t known = table_get(&joiner->stack_by_place, place);
        if (known == stack)
            return; /* and so is all beyond it */
        table_put(&joiner->stack_by_place, place, known ? AMBIGUOUS : stack);
    }
}

void joiner_add(struct joiner *joiner, const struct profile *profile, uint32_t life,
                const struct walk *walk, uint32_t stack, size_t sample)
{
    if (!walk->count)
        return;
    const struct walk_frame *outermost = &walk->frames[walk->count - walk->chained - 1];
    if (walk->end == STACK_COMPLETE || walk->continued)
        learn(joiner, profile, life, walk, stack);
    else if (outermost->sp && walk->end != STACK_BAD_FRAME && walk->end != STACK_TOO_DEEP)
        vector_push(&joiner->cut,
                    (struct cut_sample){sample, place_of(life, outermost), walk->chained + 1});
}

void joiner_repair(const struct joiner *joiner, struct profile *profile)
{
    AUTO_VECTOR VECTOR(uint32_t) frames = {0};
    vector_for_each (cut, &joiner->cut) {
        uint64_t stack = table_get(&joiner->stack_by_place, cut->place);
        if (!stack || stack == AMBIGUOUS)
            continue;
        struct profile_sample *sample = &profile->samples.items[cut->sample];
        for (uint32_t node = sample->stack; node != PROFILE_EMPTY_STACK;
             node = profile->stacks.items[node].parent)
            vector_push(&frames, profile->stacks.items[node].frame);
        for (size_t left = frames.count; left > cut->replaced; left--)
            stack = profile_intern_stack(profile, stack, frames.items[left - 1 - cut->replaced]);
        frames.count = 0;
        sample->stack = stack;
        sample->repair = REPAIR_JOINED;
    }
}
