/* Adds profiles together: those of several devices, or of several runs. */
#pragma once

#include "host/profile/profile.h"
#include "shared/base/error.h"

/*
 * Adds all of `other` to `profile`, and moves its times so that the two agree on the time of day.
 * Events of one name become one. Only the labels and device facts that both share are kept, and
 * none of the scheduler's records.
 */
struct error *profile_merge(struct profile *profile, const struct profile *other);

/* After the last merge: puts samples and markers back in order of time. */
void profile_merge_finish(struct profile *profile);
