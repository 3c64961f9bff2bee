/*
 * A profile's frames, seen at the grain that a view asks for. A spot is a function, a file, a
 * source line or a combination; all frames that agree in those are one spot.
 */
#pragma once

#include "host/profile/profile.h"

enum spot_grain {
    GRAIN_FILE = 1 << 0,
    GRAIN_FUNCTION = 1 << 1, /* implies the file */
    GRAIN_SOURCE = 1 << 2,
    GRAIN_LINE = 1 << 3,    /* implies the source */
    GRAIN_INLINED = 1 << 4, /* inlined frames count too */
    GRAIN_ADDRESS = 1 << 5, /* of the instruction; implies the file */
};

static inline unsigned function_grain(bool no_inline)
{
    return GRAIN_FUNCTION | (no_inline ? 0 : GRAIN_INLINED);
}

/* The pseudo-frame at a stack's root that replaces the frames that its walk did not reach. */
enum stack_mark { MARK_NONE, MARK_TRUNCATED, MARK_JOINED, MARK_FP_CHAIN, MARK_COUNT };

static inline enum stack_mark sample_mark(const struct profile_sample *sample)
{
    if (sample->repair != REPAIR_NONE)
        return sample->repair == REPAIR_JOINED ? MARK_JOINED : MARK_FP_CHAIN;
    return !stack_end_is_cut(sample->end) ? MARK_NONE : MARK_TRUNCATED;
}

/* "[truncated]" and so on. MARK_NONE's is "[unknown]", which stands for an empty stack. */
const char *stack_mark_name(enum stack_mark mark);

/* What lies outside the grain is empty or 0. */
struct spot {
    const char *function, *source;
    uint64_t address; /* at link time */
    uint32_t line, file;
    bool inlined;
    bool is_mark;
};

typedef VECTOR(uint32_t) spot_path;

struct spots {
    const struct profile *profile;
    VECTOR(struct spot) all;
    spot_path of_frames;   /* each frame's spots, outermost first */
    uint32_t *frame_start; /* where each frame's begin in `of_frames`, and where the last end */
    uint32_t unknown;      /* stands in for an empty stack */
    uint32_t marks[MARK_COUNT];
};

/* `grain` is a set of enum spot_grain. The profile must outlive the spots. */
void spots_init(struct spots *spots, const struct profile *profile, unsigned grain);
void spots_deinit(struct spots *spots);

/* The spots of one stack node's frame, outermost first: at least one. */
static inline const uint32_t *spots_of_node(const struct spots *spots, uint32_t node, size_t *count)
{
    *count = 1;
    if (node == PROFILE_EMPTY_STACK)
        return &spots->unknown;
    const uint32_t *start = &spots->frame_start[spots->profile->stacks.items[node].frame];
    *count = start[1] - start[0];
    return &spots->of_frames.items[start[0]];
}

/* Replaces `path` with a stack's spots, leaf first. A mark comes last. */
void spots_of_stack(const struct spots *spots, uint32_t stack, enum stack_mark mark,
                    spot_path *path);

static inline const struct profile_file *spot_file(const struct spots *spots,
                                                   const struct spot *spot)
{
    return &spots->profile->files.items[spot->file];
}

/* By name, so that ties come out the same however the profile is numbered. */
int spots_compare(const struct spots *spots, uint32_t a, uint32_t b);
