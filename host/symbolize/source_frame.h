/* The function names and source lines of an address: the result of any symbolization. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shared/base/vector.h"

/* The strings belong to the symbolizer that made the frame, and live as long as it does. */
struct source_frame {
    const char *function; /* demangled; NULL if the function has no known name */
    const char *file;     /* or NULL */
    uint32_t line;        /* or 0 */
};

struct source_frames {
    /* The real function first, then those inlined into it. Empty if nothing is known. */
    VECTOR(struct source_frame) frames;
    uint64_t start; /* where the real function starts, or 0 */
    bool is_folded; /* other functions share the code, and the frames are those of just one */
};
