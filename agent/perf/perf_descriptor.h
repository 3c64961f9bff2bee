/* One open perf event. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shared/base/vector.h"

/* As read(2) gives it. */
struct perf_reading {
    uint64_t value, enabled, running, lost;
};

struct perf_descriptor {
    int fd; /* -1 while its CPU is offline */
    int tid, cpu;
    uint32_t event;    /* an index into the plan, or DUMMY_EVENT */
    bool tracks_tasks; /* it reports maps and tasks, and hangs up when its tasks are gone */
    struct perf_reading offset; /* what is added to the kernel's totals, modulo 2^64 */
    uint64_t seen_running;      /* of a CPU's dummy, at the last look */
};

typedef VECTOR(struct perf_descriptor) descriptor_list;

/* Returns its totals since the start. */
struct perf_reading perf_descriptor_read(const struct perf_descriptor *descriptor);

/* Restarts its totals from zero. */
void perf_descriptor_reset(struct perf_descriptor *descriptor);

/* Closes it, and keeps its totals. */
void perf_descriptor_retire(struct perf_descriptor *descriptor);

/* Closes them all, which also takes them from every thread that has inherited them. */
void descriptor_list_deinit(descriptor_list *descriptors);
