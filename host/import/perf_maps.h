/*
 * Names generated code in a recording of perf from the runtime's perf-PID.map, which lies beside
 * the recording and not in it. Such a map has no times, so an address with two names gets neither.
 */
#pragma once

#include "host/import/kernel_import.h"

/* The first three are borrowed, and set by the owner. The rest starts zeroed. */
struct perf_maps {
    const struct import_options *options;
    const struct perf_header *header;
    const struct fact_sink *facts;

    struct table seen; /* by pid */
};

void perf_maps_deinit(struct perf_maps *maps);

/* Takes any map event. A process's first anonymous code has its names looked for. */
void perf_maps_add(struct perf_maps *maps, const struct event *event);
