/* The events that follow the scheduler, and what to do where some cannot be had. */
#pragma once

#include "agent/perf/event_plan.h"

/* How the plan takes an event. It stays as it was if that fails. */
struct event_adder {
    struct error *(*add)(void *context, const char *name, enum event_role role);
    void *context;
};

/* Adds what the request's `off_cpu` or `scheduler` needs, after the plan's other events. */
struct error *sched_plan_add(struct event_plan *plan, const struct record_request *request,
                             const struct event_adder *adder);

/* Fits the attributes of an event whose role is not ROLE_MEASURE, and reads its format. */
struct error *sched_plan_settle(struct planned_event *event, const char *root);
