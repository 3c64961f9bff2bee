#include "host/pipeline/joiner.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define AMBIGUOUS UINT64_MAX
#define NOT_FOUND (UINT64_MAX - 1)

void joiner_deinit(struct joiner *joiner)
{
    vector_deinit(&joiner->first_place_by_stack);
    vector_for_each (life, &joiner->lives) {
        table_deinit(&life->stack_by_place);
        vector_deinit(&life->cut);
    }
    vector_deinit(&joiner->lives);
    vector_deinit(&joiner->cut);
}

uint64_t joiner_place(uint32_t life, uint32_t frame, uint64_t sp)
{
    uint64_t fields[] = {sp, (uint64_t)life << 32 | frame};
    return XXH3_64bits(fields, sizeof(fields)) ?: 1;
}

static void note_stack(struct table *stack_by_place, uint64_t place, uint64_t stack)
{
    uint64_t known = table_get(stack_by_place, place);
    if (known != stack)
        table_put(stack_by_place, place, known && known != NOT_FOUND ? AMBIGUOUS : stack);
}

static struct joiner_life *life_of(struct joiner *joiner, uint32_t life)
{
    while (joiner->lives.count <= life)
        vector_push(&joiner->lives, (struct joiner_life){0});
    return &joiner->lives.items[life];
}

void joiner_learn(struct joiner *joiner, uint32_t life, uint64_t place, uint32_t stack)
{
    while (joiner->first_place_by_stack.count <= stack)
        vector_push(&joiner->first_place_by_stack, 0);
    uint64_t *first = &joiner->first_place_by_stack.items[stack];
    if (!*first)
        *first = place;
    else if (*first != place)
        note_stack(&life_of(joiner, life)->stack_by_place, place, stack);
}

void joiner_add_cut(struct joiner *joiner, uint32_t life, struct cut_sample cut)
{
    struct joiner_life *own = life_of(joiner, life);
    if (own->has_ended)
        return;
    vector_push(&own->cut, joiner->cut.count);
    vector_push(&joiner->cut, cut);
}

void joiner_end_life(struct joiner *joiner, uint32_t life)
{
    struct joiner_life *own = life_of(joiner, life);
    vector_for_each (index, &own->cut) {
        struct cut_sample *cut = &joiner->cut.items[*index];
        cut->root = table_get(&own->stack_by_place, cut->place);
    }
    table_deinit(&own->stack_by_place);
    vector_deinit(&own->cut);
    own->has_ended = true;
}

static void find_roots(const struct joiner *joiner, struct table *stack_by_place)
{
    vector_for_each (cut, &joiner->cut)
        table_put(stack_by_place, cut->place, cut->root ?: NOT_FOUND);
    for (size_t stack = 0; joiner->cut.count && stack < joiner->first_place_by_stack.count;
         stack++) {
        uint64_t place = joiner->first_place_by_stack.items[stack];
        if (table_get(stack_by_place, place))
            note_stack(stack_by_place, place, stack);
    }
}

void joiner_repair(struct joiner *joiner, struct profile *profile)
{
    for (size_t life = 0; life < joiner->lives.count; life++)
        joiner_end_life(joiner, life);
    AUTO(table_deinit) struct table stack_by_place = {0};
    find_roots(joiner, &stack_by_place);
    AUTO_VECTOR VECTOR(uint32_t) frames = {0};
    vector_for_each (cut, &joiner->cut) {
        uint64_t stack = table_get(&stack_by_place, cut->place);
        if (stack == NOT_FOUND || stack == AMBIGUOUS)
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
