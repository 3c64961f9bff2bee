/*
 * Tells how much of the first event no sample stands for because tasks ended too soon. The kernel
 * counts each task's period apart, and drops the unfinished one when the task ends. One thread.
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

/* Once the events are disabled: a notice that the caller frees, or NULL if little is missing. */
char *coverage_explain(const struct coverage *coverage, const struct perf_events *events);
