/* The options that fail a job whose profile cannot be trusted. */
#pragma once

#include "host/cli/options/options.h"
#include "host/profile/profile.h"

enum { STATUS_GATE_FAILED = 1, STATUS_GATE_UNDECIDED = 3 };

struct gates {
    double min_complete; /* percent */
    struct loss_limit {
        bool given, is_share;
        uint64_t count;
        double percent;
    } max_lost;
};

extern const struct option_group gate_group; /* struct gates */

/* 0, or one of the statuses above after a line on standard error that starts with `subject`. */
int gates_check(const struct gates *gates, const struct profile *profile, const char *subject);
