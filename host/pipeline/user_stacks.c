#include "host/pipeline/user_stacks.h"

#include <sys/param.h>

void user_stacks_deinit(struct user_stacks *stacks)
{
    for (size_t i = 0; i < STACK_LANES; i++)
        vector_deinit(&stacks->lanes[i].frames);
    joiner_deinit(&stacks->joiner);
}

static void enter(struct stack_lane *lane, struct frames *frames, uint32_t life,
                  const struct walked *walk)
{
    vector_reserve(&lane->frames, walk->count);
    struct lane_frame *last = lane->frames.items;
    const struct walk_frame *root = walk->frames + walk->count - 1;
    size_t depth = 0;
    for (size_t most = MIN(lane->frames.count, walk->count); depth < most; depth++) {
        if (last[depth].site != (root - depth)->site || last[depth].sp != (root - depth)->sp)
            break;
    }
    lane->learned = lane->life == life ? MIN(lane->learned, depth) : 0;
    lane->life = life;
    lane->frames.count = walk->count;

    /* A separate loop, so that these loads overlap; in the next one each depends on the last. */
    for (size_t i = depth; i < walk->count; i++) {
        const struct walk_frame *frame = root - i;
        last[i] =
            (struct lane_frame){frame->site, frame->sp, frames_of_site(frames, frame->site), 0};
    }
    for (uint32_t stack = depth ? last[depth - 1].stack : PROFILE_EMPTY_STACK; depth < walk->count;
         depth++)
        last[depth].stack = stack = profile_intern_stack(frames->profile, stack, last[depth].frame);
}

static void tell_joiner(struct joiner *joiner, struct stack_lane *lane, const struct walked *walk,
                        size_t sample)
{
    if (walk->end == STACK_COMPLETE || walk->continued) {
        for (; lane->learned < walk->count; lane->learned++) {
            const struct lane_frame *frame = &lane->frames.items[lane->learned];
            joiner_learn(joiner, lane->life, frame->frame, frame->sp, frame->stack);
        }
        return;
    }
    const struct lane_frame *outermost = &lane->frames.items[walk->chained];
    if (outermost->sp && walk->end != STACK_BAD_FRAME && walk->end != STACK_TOO_DEEP)
        joiner_add_cut(joiner,
                       (struct cut_sample){sample, joiner_place(outermost->frame, outermost->sp),
                                           walk->chained + 1, lane->life});
}

uint32_t user_stacks_add(struct user_stacks *stacks, struct frames *frames, uint32_t life,
                         const struct walked *walk, bool join)
{
    if (!walk->count)
        return PROFILE_EMPTY_STACK;
    struct stack_lane *lane = &stacks->lanes[life % STACK_LANES];
    enter(lane, frames, life, walk);
    if (join)
        tell_joiner(&stacks->joiner, lane, walk, frames->profile->samples.count);
    return lane->frames.items[walk->count - 1].stack;
}
