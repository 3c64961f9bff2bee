/*
 * Chooses the fields of recorded tracepoints that may leave the device: numbers and texts, but
 * nothing that is copied out of a program's memory or points into it.
 */
#pragma once

#include "agent/perf/negotiation.h"
#include "shared/wire/fact.h"

/* Fills the `fields` of the plan's events, after the last has been added. */
void field_plan_choose(struct negotiation *negotiation);

/* Sends a "tracepoint" fact for each event that has fields. */
void field_plan_describe(const struct event_plan *plan, const struct fact_sink *sink);
