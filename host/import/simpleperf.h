/* What Android's simpleperf adds to a perf.data. A zeroed state is empty. */
#pragma once

#include "host/import/perf_header.h"
#include "host/import/recorded_files.h"

/* The bit of a mapping's protection that marks the code of ART's compiler. */
enum { SIMPLEPERF_PROT_JIT = 0x4000 };

struct simpleperf {
    struct {
        uint32_t tid;
        uint64_t time;
        struct buffer addresses;
    } chain;
};

void simpleperf_deinit(struct simpleperf *state);

void simpleperf_read_files(const struct perf_header *header, struct recorded_files *files);

/* Takes the body of a CALLCHAIN record. */
void simpleperf_add_chain(struct simpleperf *state, struct cursor *body);

/* Gives a sample the chain of the CALLCHAIN record before it, if that is longer than its own. */
void simpleperf_complete_sample(const struct simpleperf *state, struct event *sample);
