#include "host/pipeline/joiner.h"

#define XXH_INLINE_ALL
#include <sys/param.h>
#include <xxhash.h>

#define AMBIGUOUS UINT64_MAX

static const struct table_layout cut_layout = {
    "cut",
    sizeof(struct cut_sample),
    SIZE_MAX,
    {COLUMN_OF(cut_sample, sample, DELTA), COLUMN_OF(cut_sample, place, UINT),
     COLUMN_OF(cut_sample, replaced, UINT), COLUMN_OF(cut_sample, life, UINT)}};

static void life_deinit(struct joiner_life *life)
{
    table_deinit(&life->stack_by_place);
    table_deinit(&life->is_seen);
    vector_deinit(&life->seen);
    table_deinit(&life->roots);
    *life = (struct joiner_life){0};
}

void joiner_deinit(struct joiner *joiner)
{
    vector_for_each (life, &joiner->lives)
        life_deinit(life);
    vector_deinit(&joiner->lives);
    row_list_deinit(&joiner->cut);
}

uint64_t joiner_place(uint32_t frame, uint64_t sp)
{
    uint64_t fields[] = {sp, frame};
    return XXH3_64bits(fields, sizeof(fields));
}

static void note_value(struct table *table, uint64_t key, uint64_t value)
{
    uint64_t known = table_get(table, key);
    if (known != value)
        table_put(table, key, known ? AMBIGUOUS : value);
}

static struct joiner_life *life_of(struct joiner *joiner, uint32_t life)
{
    while (joiner->lives.count <= life)
        vector_push(&joiner->lives, (struct joiner_life){0});
    return &joiner->lives.items[life];
}

void joiner_learn(struct joiner *joiner, uint32_t life, uint32_t frame, uint64_t sp, uint32_t stack)
{
    struct joiner_life *own = life_of(joiner, life);
    if (sp)
        note_value(&own->stack_by_place, joiner_place(frame, sp), stack);
    if (!table_get(&own->is_seen, stack)) {
        table_put(&own->is_seen, stack, true);
        vector_push(&own->seen, stack);
    }
}

void joiner_add_cut(struct joiner *joiner, struct cut_sample cut)
{
    if (!joiner->cut.count)
        row_list_init(&joiner->cut, &cut_layout);
    row_list_push(&joiner->cut, &cut, sizeof(cut));
    life_of(joiner, cut.life)->has_cut = true;
}

void joiner_end_life(struct joiner *joiner, uint32_t life)
{
    if (life < joiner->lives.count && !joiner->lives.items[life].has_cut)
        life_deinit(&joiner->lives.items[life]);
}

static uint32_t function_of(const struct profile *profile, uint32_t stack)
{
    const struct profile_frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
    return profile_frame_locations(profile, frame)->function;
}

static bool is_recursive_call(const struct profile *profile, uint32_t stack)
{
    uint32_t function = function_of(profile, stack);
    while ((stack = profile->stacks.items[stack].parent) != PROFILE_EMPTY_STACK) {
        if (function_of(profile, stack) == function)
            return true;
    }
    return false;
}

/* For each function, 1 + the stack through which the thread entered it, or AMBIGUOUS. */
static struct table find_roots(const struct joiner_life *life, const struct profile *profile)
{
    struct table roots = {0};
    vector_for_each (stack, &life->seen) {
        if (!is_recursive_call(profile, *stack))
            note_value(&roots, function_of(profile, *stack),
                       1 + (uint64_t)profile->stacks.items[*stack].parent);
    }
    return roots;
}

static void join(const struct joiner_life *life, const struct cut_sample *cut,
                 struct profile *profile, struct profile_sample *sample)
{
    uint64_t stack = table_get(&life->stack_by_place, cut->place);
    if (!stack || stack == AMBIGUOUS ||
        table_get(&life->roots, function_of(profile, stack)) == AMBIGUOUS)
        return;
    AUTO_VECTOR VECTOR(uint32_t) frames = {0};
    for (uint32_t node = sample->stack; node != PROFILE_EMPTY_STACK;
         node = profile->stacks.items[node].parent)
        vector_push(&frames, profile->stacks.items[node].frame);
    frames.count -= MIN(frames.count, cut->replaced);
    while (frames.count)
        stack = profile_intern_stack(profile, stack, frames.items[--frames.count]);
    sample->stack = stack;
    sample->repair = REPAIR_JOINED;
}

void joiner_repair(struct joiner *joiner, struct profile *profile)
{
    if (!joiner->cut.count)
        return;
    vector_for_each (life, &joiner->lives) {
        if (life->has_cut)
            life->roots = find_roots(life, profile);
    }
    AUTO(row_list_deinit) struct row_list walked = row_list_take(&profile->samples);
    ROW_READER(cuts, &joiner->cut);
    const struct cut_sample *cut = row_reader_next(&cuts);
    samples_for_each (original, &walked) {
        struct profile_sample *sample = samples_add_copy(&profile->samples, original);
        if (cut && cut->sample == profile->samples.count - 1) {
            join(&joiner->lives.items[cut->life], cut, profile, sample);
            cut = row_reader_next(&cuts);
        }
    }
}
