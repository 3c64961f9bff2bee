/*
 * Turns Arm SPE records into samples: one of the SPE event itself, and one of each derived event,
 * such as "spe:llc-miss", that the operation met. A zeroed struct is ready.
 */
#pragma once

#include "host/profile/profile.h"
#include "shared/model/event.h"

struct spe_samples {
    uint32_t first_derived; /* in the profile's events, or 0 before the first record */
};

/* Takes an EVENT_AUX, and delivers samples and losses. It adds the derived events to `profile`. */
void spe_samples_expand(struct spe_samples *samples, struct profile *profile,
                        const struct event *event, const struct event_sink *sink);
