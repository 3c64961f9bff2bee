/*
 * Tells the tracker about tasks that were running before the recording. It would look for them at
 * their first sample, but by the time that is read they may have ended.
 */
#pragma once

#include "agent/system/target.h"
#include "agent/tasks/tracker.h"

/* Before the events are enabled. Of a whole device it takes the newest, for a quarter of a second.
 */
void census_take(struct tracker *tracker, const struct perf_target *target);

/* Once they are: for threads that were renamed in between. */
void census_update_names(struct tracker *tracker, const struct perf_target *target);
