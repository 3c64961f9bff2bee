/*
 * Tells the tracker about tasks that were running before the recording. The tracker would look them
 * up at their first sample, but they may have ended by the time that is read.
 */
#pragma once

#include "agent/system/target.h"
#include "agent/tasks/tracker.h"

/*
 * Call this before the events are enabled. For a whole device it reads the newest tasks first, and
 * stops after a quarter of a second.
 */
void census_take(struct tracker *tracker, const struct perf_target *target);

/* Call this after the events are enabled, to catch threads that were renamed in between. */
void census_update_names(struct tracker *tracker, const struct perf_target *target);
