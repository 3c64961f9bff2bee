/* Finds the intervals in which a thread hardly left the CPU. */
#pragma once

#include <stdint.h>

#include "shared/base/vector.h"

/* A thread ran for `length` nanoseconds up to `end`. */
struct run_time {
    uint64_t end, length;
    uint64_t before; /* the sum of the earlier lengths */
};
typedef VECTOR(struct run_time) run_times;

/* Ends must come in order. */
void run_times_add(run_times *runs, uint64_t end, uint64_t length);
uint64_t run_times_total(const run_times *runs);

struct spin_rule {
    uint64_t window; /* the least nanoseconds; above 0 */
    double rate;     /* a spin takes more than this share of them, or all */
};

struct spins {
    uint64_t count;
    uint64_t from, to, busy; /* of the one with the highest share */
};

/* No window reaches outside the recording, which lasts from `start` to `end`. */
struct spins spins_find(const run_times *runs, const struct spin_rule *rule, uint64_t start,
                        uint64_t end);
