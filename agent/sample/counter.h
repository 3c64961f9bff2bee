/* Reads the events of a counting-only recording and sends "counts" facts, on one thread. */
#pragma once

#include "agent/perf/perf_events.h"
#include "agent/replay/replay.h"

struct counter {
    const struct record_request *request;
    struct perf_events *events;
    struct replay *replay;
    VECTOR(struct perf_reading) reported; /* of each descriptor, up to the last interval */
    struct table names;                   /* of threads, which may be gone by the end */
    uint64_t start, next_report;
};

/* It borrows all three. */
void counter_init(struct counter *counter, const struct record_request *request,
                  struct perf_events *events, struct replay *replay);
void counter_deinit(struct counter *counter);

/* Reports an interval if one is over. Returns the nanoseconds until the next, or UINT64_MAX. */
uint64_t counter_tick(struct counter *counter, uint64_t now);

/* Reports the last part of an interval, and the totals. */
void counter_finish(struct counter *counter, uint64_t now);
