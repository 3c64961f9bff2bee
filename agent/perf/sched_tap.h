/*
 * Stands between the rings and the packer. It adds EVENT_SCHED, and takes out the samples that were
 * asked for only to make those, and what they tell of tasks other than the target's. One thread.
 */
#pragma once

#include "agent/perf/event_plan.h"
#include "shared/perf/sched_reader.h"

struct sched_tap {
    const struct event_plan *plan;
    struct sched_reader reader;
    struct event_sink next;
    struct table followed; /* the tids that have been seen to switch, unless all are recorded */
};

/* It borrows the plan. */
void sched_tap_init(struct sched_tap *tap, const struct event_plan *plan, struct event_sink next);
void sched_tap_deinit(struct sched_tap *tap);

/* Where the rings' events go: straight to `next` if the plan has nothing of the scheduler. */
struct event_sink sched_tap_sink(struct sched_tap *tap);

/* Says that a thread of the target was off the CPU when the recording began. */
void sched_tap_begin_wait(struct sched_tap *tap, uint32_t tid, uint64_t time);

/* Whether the tap can read a tracepoint that the kernel describes like this. */
bool sched_tap_understands(const char *tracepoint, const char *format);
