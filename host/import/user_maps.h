/* Converts a recorder's user mapping into the one that an agent would have sent. */
#pragma once

#include "host/import/perf_header.h"
#include "host/import/recorded_files.h"

/* The first four are borrowed, and set by the owner. The rest starts zeroed. */
struct user_maps {
    const struct perf_header *header;
    struct recorded_files *files;
    const struct fact_sink *facts;
    struct identity own_vdso; /* if the recording is this machine's */

    struct table process_names, announced;
    unsigned address_bits;
};

void user_maps_deinit(struct user_maps *maps);

/* Takes every event, in order, and sends the facts that it needs first. It may change a map. */
void user_maps_apply(struct user_maps *maps, struct perf_record *record);
