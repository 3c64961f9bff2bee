/* The open perf events of one recording, and their rings: one ring for each CPU. */
#pragma once

#include "agent/event_plan.h"
#include "agent/ring_set.h"

struct perf_descriptor {
    int fd;
    bool tracks_tasks; /* it reports maps and tasks, and hangs up when its tasks are gone */
};

struct perf_events {
    struct event_plan plan;
    VECTOR(struct perf_descriptor) descriptors;
    struct ring_set rings;
    uint32_t window; /* bytes of stack in a sample */
};

/* Opens them disabled. Call perf_events_deinit() whether or not this succeeds. */
struct error *perf_events_init(struct perf_events *events, const struct record_request *request,
                               const struct perf_target *target);
void perf_events_deinit(struct perf_events *events);

void perf_events_enable(struct perf_events *events, bool enabled);

/* Losses that no record has told of, since the kernel reports one only with the next record. */
uint64_t perf_events_unreported_loss(const struct perf_events *events);
