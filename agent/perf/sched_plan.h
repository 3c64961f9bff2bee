/* The events that follow the scheduler, with fallbacks where some are not available. */
#pragma once

#include "agent/perf/negotiation.h"

/* Adds what the request's `off_cpu` or `scheduler` needs, after the plan's other events. */
struct error *sched_plan_add(struct negotiation *negotiation);
