#include "host/analysis/generated_code.h"

struct path_state {
    bool is_generated;
    uint8_t gap;
};

/* A profile of format version 1 stores no reasons. */
static enum name_gap gap_of(const struct profile *profile, const struct profile_frame *frame)
{
    uint32_t function = profile_frame_locations(profile, frame)->function;
    if (!profile_function_is_nameless(profile, &profile->functions.items[function]))
        return NAME_GAP_NONE;
    return frame->gap ?: NAME_GAP_UNANNOUNCED;
}

struct generated_code generated_code_count(const struct profile *profile)
{
    struct generated_code counts = {0};
    bool has_any = false;
    vector_for_each (file, &profile->files)
        has_any |= file->kind == FILE_JIT;
    if (!has_any)
        return counts;

    AUTO_FREE struct path_state *paths = must_calloc(profile->stacks.count, sizeof(*paths));
    for (size_t node = 1; node < profile->stacks.count; node++) {
        const struct profile_stack *stack = &profile->stacks.items[node];
        const struct profile_frame *frame = &profile->frames.items[stack->frame];
        paths[node] = paths[stack->parent];
        if (profile->files.items[frame->file].kind == FILE_JIT)
            paths[node] = (struct path_state){true, gap_of(profile, frame) ?: paths[node].gap};
    }
    sums_for_each (sum, profile) {
        const struct path_state *path = &paths[sum->like.stack];
        counts.samples += path->is_generated ? sum->count : 0;
        counts.nameless += path->gap != NAME_GAP_NONE ? sum->count : 0;
        counts.gaps[path->gap] += sum->count;
    }
    return counts;
}

const struct gap_reason *generated_code_reason(enum name_gap gap)
{
    static const struct gap_reason reasons[NAME_GAP_COUNT] = {
        [NAME_GAP_UNANNOUNCED] = {"unannounced", "the runtime did not announce the code",
                                  "have the runtime write a perf map or a jitdump file"},
        [NAME_GAP_REUSED] = {"reused", "an address was reused, at a time that is not known",
                             "have the runtime write a jitdump file, which has exact times"},
        [NAME_GAP_UNSEEN] = {"unseen",
                             "the code came or went between two looks at its GDB JIT list",
                             "have the runtime write a jitdump file, which misses nothing"},
        [NAME_GAP_UNWRITTEN] =
            {"unwritten", "the runtime still had names in its buffer",
             "have it flush each name as it writes it (Node.js: --perf-basic-prof)"},
        [NAME_GAP_REFUSED] = {"refused", "some of the runtime's names could not be read",
                              "see the notices in 'farstack info'"},
    };
    return &reasons[gap];
}
