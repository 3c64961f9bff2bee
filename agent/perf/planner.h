/* Chooses the events for a request, and says where the device falls short of it. */
#pragma once

#include "agent/perf/event_plan.h"

/* `root` is "" except in tests. Call event_plan_deinit() whether or not this succeeds. */
struct error *planner_make_plan(struct event_plan *plan, const char *root,
                                const struct record_request *request,
                                const struct perf_target *target);
