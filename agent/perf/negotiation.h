/* Adds events to a plan, each with the attributes that the kernel accepts. */
#pragma once

#include "agent/perf/event_plan.h"

enum { DEFAULT_FREQUENCY = 999 };

struct negotiation {
    struct event_plan *plan;
    const char *root;
    const struct record_request *request;
    const struct perf_target *target;
    pmu_list pmus;
    uint64_t frequency, rate_limit;
    size_t task; /* of the target's, the first that is not known to have ended */
};

/* Settles the plan's dummy event. Call negotiation_deinit() whether or not this succeeds. */
struct error *negotiation_init(struct negotiation *negotiation, struct event_plan *plan,
                               const char *root, const struct record_request *request,
                               const struct perf_target *target);
void negotiation_deinit(struct negotiation *negotiation);

/* Tries to open an event on the target, and returns the errno or 0. */
int negotiation_probe(struct negotiation *negotiation, const struct perf_event_attr *attr, int cpu);

/* If this fails, the plan has no new event. */
struct error *negotiation_add(struct negotiation *negotiation, const char *name,
                              enum event_role role);
