/* What OpenHarmony's hiperf adds to a perf.data. A zeroed state is empty. */
#pragma once

#include "host/import/perf_header.h"
#include "host/import/recorded_files.h"

struct hiperf {
    struct table nodes; /* of the deduplicated stacks, by pid and index */
    struct buffer chain;
};

void hiperf_deinit(struct hiperf *state);

void hiperf_read_features(struct hiperf *state, const struct perf_header *header,
                          struct recorded_files *files);

/* Gives a sample the call chain that it refers to in the table, if it does. */
void hiperf_complete_sample(struct hiperf *state, struct perf_record *sample);
