/* The events that follow the scheduler, and what to do where some cannot be had. */
#pragma once

#include "agent/perf/negotiation.h"

/* Adds what the request's `off_cpu` or `scheduler` needs, after the plan's other events. */
struct error *sched_plan_add(struct negotiation *negotiation);
