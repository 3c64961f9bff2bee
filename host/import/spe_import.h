/*
 * Arm SPE in a perf.data. Its packets come in bulk, long after the maps and switches that explain
 * them, so each record is put in order by its own time. A zeroed import is ready.
 */
#pragma once

#include "host/import/record_order.h"
#include "host/import/translator.h"

/* PERF_RECORD_TIME_CONV: from the timer's ticks to the time of the other records. */
struct spe_clock {
    uint64_t shift, multiplier, zero, cycles, mask;
};

struct spe_import {
    bool has_event;
    struct recorded_event event;
    uint32_t pmu_type;
    bool is_hiperf, has_other_trace;
    struct spe_clock clock;
    struct table pid_by_tid, tid_by_cpu, since_by_cpu; /* each plus one */
    struct table last_ticks_by_buffer;
};

void spe_import_deinit(struct spe_import *spe);

/* The bodies of PERF_RECORD_AUXTRACE_INFO and _TIME_CONV. */
void spe_import_read_info(struct spe_import *spe, struct cursor body);
void spe_import_read_clock(struct spe_import *spe, struct cursor body);

/* Finds the event in a settled header. */
void spe_import_settle(struct spe_import *spe, const struct perf_header *header);

/* Reads the packets that follow a PERF_RECORD_AUXTRACE, in bounded pieces, into `order`. */
void spe_import_read_trace(struct spe_import *spe, struct record_reader *reader, struct cursor body,
                           struct record_order *order);

/* Takes each record from the sorting queue, and passes the kernel's own to the translator. */
void spe_import_deliver(struct spe_import *spe, struct translator *translator, const uint8_t *bytes,
                        size_t size);
