/* Follows a whole device's scheduler for a while. */
#pragma once

#include "host/cli/options/device_list.h"

struct sched_recording {
    struct transport_options device;
    uint64_t duration, frequency; /* of the samples that show where a thread spins */
    const char *output;           /* or NULL to keep no capture */
    const struct symbol_options *symbols;
};

/* `out` starts zeroed. One that fails half-way gives both an error and a profile with events. */
struct error *sched_recording_run(const struct sched_recording *recording, struct profile *out);
