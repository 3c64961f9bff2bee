/* Whether a profile is as complete as a job demands. */
#pragma once

#include "host/analysis/trust.h"

/* Zeroed, they demand nothing. */
struct gates {
    double min_complete; /* percent */
    struct loss_limit {
        bool given, is_share;
        uint64_t count;
        double percent;
    } max_lost;
};

struct gate_findings {
    bool lost_too_many, too_few_complete; /* these fail the job */
    bool ended_early, is_empty;           /* these leave it undecided */
};

static inline bool gates_are_set(const struct gates *gates)
{
    return gates->min_complete > 0 || gates->max_lost.given;
}

/* `trust` is that of `profile`. */
struct gate_findings gates_judge(const struct gates *gates, const struct profile *profile,
                                 const struct trust *trust);
