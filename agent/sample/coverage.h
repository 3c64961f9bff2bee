/*
 * Tells of the parts of a target that no sample stands for, although none was lost. Each notice has
 * the words "were skipped", which make every view show it. One thread.
 */
#pragma once

#include "agent/perf/perf_events.h"

struct coverage {
    struct event_sink next;
    uint64_t samples, sampled; /* their number, and the sum of their periods */
    uint64_t exits;
};

/* An event_sink's function, with the coverage as its context. It passes everything on. */
void coverage_deliver(void *context, const struct event *event);

/*
 * For the end of a recording. It returns a notice that the caller frees, or NULL.
 *
 * The kernel counts each task's period apart, and drops the unfinished one when the task ends.
 */
char *coverage_explain_short_lives(const struct coverage *coverage,
                                   const struct perf_events *events);
