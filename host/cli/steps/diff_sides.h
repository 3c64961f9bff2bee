/* From the operands of `farstack diff` to loaded captures. */
#pragma once

#include "host/analysis/diff.h"
#include "host/cli/steps/load.h"

/* Zeroed, it has no files. */
struct diff_sides {
    VECTOR(struct diff_file {
        char *path;
        enum diff_side side;
        struct sample_selection selection;
    }) files;
};

void diff_sides_deinit(struct diff_sides *sides);

/* Once for each side. `operand` is as for capture_list_add(). */
struct error *diff_sides_add(struct diff_sides *sides, enum diff_side side, const char *operand);

/* Chooses the event too. The captures borrow from `sides`. */
struct error *diff_sides_load(struct diff_sides *sides, const struct symbol_options *symbols,
                              const struct profile_filter *filter, diff_captures *out);
