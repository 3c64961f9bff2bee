/* How much generated code has no name, and why. */
#pragma once

#include "host/profile/profile.h"

/* Counts of samples. Each is counted once, under its innermost frame that lacks a name. */
struct generated_code {
    uint64_t samples; /* with generated code anywhere in the stack */
    uint64_t nameless, gaps[NAME_GAP_COUNT];
};

struct generated_code generated_code_count(const struct profile *profile);

struct gap_reason {
    const char *key, *cause, *remedy;
};

/* For every gap but NAME_GAP_NONE. */
const struct gap_reason *generated_code_reason(enum name_gap gap);
