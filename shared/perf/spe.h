/*
 * Decodes the packets of Arm's Statistical Profiling Extension into records, one for each sampled
 * operation. It takes any bytes. Address and counter packets of an unknown index are passed over.
 */
#pragma once

#include "shared/base/cursor.h"
#include "shared/model/event.h"

enum { SPE_MAX_RECORD_SIZE = 2048 };

/* Bits of the events packet. */
enum spe_event {
    SPE_EXCEPTION,
    SPE_RETIRED,
    SPE_L1D_ACCESS,
    SPE_L1D_MISS,
    SPE_TLB_ACCESS,
    SPE_TLB_MISS,
    SPE_NOT_TAKEN,
    SPE_BRANCH_MISS,
    SPE_LLC_ACCESS,
    SPE_LLC_MISS,
    SPE_REMOTE_ACCESS,
    SPE_MISALIGNED,
    SPE_EVENT_COUNT,
};

enum spe_operation { SPE_OTHER, SPE_LOAD, SPE_STORE, SPE_BRANCH };

/* Addresses, then counters, are in the order of their packets' indexes. */
enum spe_field {
    SPE_PC,
    SPE_TARGET,
    SPE_DATA_ADDRESS,
    SPE_PHYSICAL_ADDRESS,
    SPE_TOTAL_LATENCY, /* in cycles */
    SPE_ISSUE_LATENCY,
    SPE_TRANSLATION_LATENCY,
    SPE_EVENTS,
    SPE_OPERATION,
    SPE_DATA_SOURCE,
    SPE_CONTEXT, /* Linux puts the thread's ID there */
    SPE_TIMESTAMP,
    SPE_FIELD_COUNT,
};

struct spe_record {
    const uint8_t *bytes; /* its packets, without the padding around them */
    size_t size;
    unsigned present; /* a bit for each field */
    unsigned level;   /* the exception level of the pc; 0 is user code */
    uint64_t values[SPE_FIELD_COUNT];
};

enum spe_status {
    SPE_WHOLE, /* a record, which has a pc */
    SPE_BAD,   /* bytes that are no record have been passed over */
    SPE_CUT,   /* the input ends within a record, and the cursor is left at its start */
    SPE_DONE,
};

enum spe_status spe_next(struct cursor *cursor, struct spe_record *record);

static inline bool spe_has(const struct spe_record *record, enum spe_field field)
{
    return record->present >> field & 1;
}

/* Whether a record of `aux` has a time of its own. If not, spe_time() gives that of the event. */
bool spe_is_timed(const struct aux_event *aux, const struct spe_record *record);
uint64_t spe_time(const struct event *event, const struct spe_record *record);

/* Delivers a loss for each problem that the flags of a PERF_RECORD_AUX report. */
void spe_report_flags(uint64_t flags, uint64_t time, const struct event_sink *sink);
