/* Stores the scheduler's events in a profile, one record for each. */
#pragma once

#include "host/profile/profile.h"
#include "shared/model/event.h"

/* Appends the record of an EVENT_SCHED. */
void sched_records_add(struct profile *profile, const struct event *event);

/* Notes that the records break off after the last one, if there is one. */
void sched_records_break_off(struct profile *profile);
