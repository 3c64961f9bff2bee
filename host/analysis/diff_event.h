/* Chooses the event that a diff compares. */
#pragma once

#include "host/analysis/diff.h"
#include "host/profile/filter.h"

/* Sets each capture's `event`. There is at least one capture. */
void diff_choose_event(diff_captures *captures, const struct profile_filter *filter,
                       const struct warning_sink *warnings);
