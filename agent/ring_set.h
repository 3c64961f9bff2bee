/* Merges the rings of all CPUs into one stream of events in order of time. One thread. */
#pragma once

#include "agent/ring.h"
#include "shared/table.h"
#include "shared/vector.h"

struct merged_ring {
    struct ring ring;
    uint64_t next_time; /* of the record at the tail */
};

struct ring_set {
    VECTOR(struct merged_ring) rings;
    struct perf_layout layout;
    struct table event_by_id; /* the kernel's ID of a perf event to 1 + its index */
    uint64_t reported_lost;
    struct buffer scratch;
};

void ring_set_deinit(struct ring_set *set);

/*
 * Delivers the records up to `limit`. Rings are not ordered against each other, so `limit` must be
 * read from the clock before the call: then no record that a delivered one rests on is missing.
 */
void ring_set_drain(struct ring_set *set, uint64_t limit, const struct event_sink *sink);

/* Shows all that is still to come but samples, in no order. A sink of a drain may call it. */
void ring_set_peek(const struct ring_set *set, const struct event_sink *sink);
