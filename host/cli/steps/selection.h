/* The samples that a view shows: those of one or more files, merged and filtered. */
#pragma once

#include "host/cli/options/option_groups.h"

struct sample_selection {
    struct profile profile;
    size_t filtered_out;
};

void selection_deinit(struct sample_selection *selection);

/* Without operands it reads DEFAULT_CAPTURE. `out` starts zeroed, and is released in any case. */
struct error *selection_load(const struct operands *files, const struct symbol_options *symbols,
                             const struct profile_filter *filter, struct sample_selection *out);
