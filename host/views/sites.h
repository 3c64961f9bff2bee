/*
 * A profile's frames, seen at the grain that a view asks for. A site is a function, a file, a
 * source line or a combination; all frames that agree in those are one site.
 */
#pragma once

#include "host/profile/profile.h"

enum site_grain {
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

/* What stands at a stack's root in place of the frames that its own walk did not reach. */
enum stack_mark { MARK_NONE, MARK_TRUNCATED, MARK_JOINED, MARK_FP_CHAIN, MARK_COUNT };

static inline enum stack_mark sample_mark(const struct profile_sample *sample)
{
    if (sample->repair != REPAIR_NONE)
        return sample->repair == REPAIR_JOINED ? MARK_JOINED : MARK_FP_CHAIN;
    return sample->end == STACK_COMPLETE || sample->end == STACK_NOT_TAKEN ? MARK_NONE
                                                                           : MARK_TRUNCATED;
}

/* "[truncated]" and so on. MARK_NONE's is "[unknown]", which stands for an empty stack. */
const char *stack_mark_name(enum stack_mark mark);

/* What lies outside the grain is empty or 0. */
struct site {
    const char *function, *source;
    uint64_t address; /* at link time */
    uint32_t line, file;
    bool inlined;
    bool is_mark;
};

typedef VECTOR(uint32_t) site_path;

struct sites {
    const struct profile *profile;
    VECTOR(struct site) all;
    site_path of_frames;   /* each frame's sites, outermost first */
    uint32_t *frame_start; /* where each frame's begin in `of_frames`, and where the last end */
    uint32_t unknown;      /* stands in for an empty stack */
    uint32_t marks[MARK_COUNT];
};

/* `grain` is a set of enum site_grain. The profile must outlive the sites. */
void sites_init(struct sites *sites, const struct profile *profile, unsigned grain);
void sites_deinit(struct sites *sites);

/* The sites of one stack node's frame, outermost first: at least one. */
static inline const uint32_t *sites_of_node(const struct sites *sites, uint32_t node, size_t *count)
{
    *count = 1;
    if (node == PROFILE_EMPTY_STACK)
        return &sites->unknown;
    const uint32_t *start = &sites->frame_start[sites->profile->stacks.items[node].frame];
    *count = start[1] - start[0];
    return &sites->of_frames.items[start[0]];
}

/* Replaces `path` with a stack's sites, leaf first. A mark comes last. */
void sites_of_stack(const struct sites *sites, uint32_t stack, enum stack_mark mark,
                    site_path *path);

static inline const struct profile_file *site_file(const struct sites *sites,
                                                   const struct site *site)
{
    return &sites->profile->files.items[site->file];
}

/* By name, so that ties come out the same however the profile is numbered. */
int sites_compare(const struct sites *sites, uint32_t a, uint32_t b);
