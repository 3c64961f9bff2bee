/* Settles which perf events to open, and with what attributes, by asking the kernel what it takes.
 */
#pragma once

#include <linux/perf_event.h>

#include "shared/protocol.h"

struct perf_target {
    id_list tids; /* none: every task */
    id_list cpus;
    bool starts_at_exec, inherit;
};

struct planned_event {
    char *name;
    struct perf_event_attr attr;
};

struct event_plan {
    VECTOR(struct planned_event) events;
    string_list notices; /* each way in which the plan falls short of the request */
};

/* Call event_plan_deinit() whether or not this succeeds. */
struct error *event_plan_init(struct event_plan *plan, const struct record_request *request,
                              const struct perf_target *target);
void event_plan_deinit(struct event_plan *plan);

/* Makes an event report no task and map records; only one event of a plan may report them. */
void event_plan_mute(struct perf_event_attr *attr);
