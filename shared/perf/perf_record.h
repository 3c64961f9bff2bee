/* Reads the records of perf_event_open(2) as events. */
#pragma once

#include <linux/perf_event.h>

#include "shared/base/cursor.h"
#include "shared/model/event.h"

/* HongMeng's bit of sample_type: the processes that the parts of a call chain ran in. */
#define PERF_SAMPLE_SERVER_PIDS (UINT64_C(1) << 31)

/* Linux 6.19's PERF_RECORD_CALLCHAIN_DEFERRED: a user chain, for the samples with its cookie. */
enum { PERF_RECORD_DEFERRED_CHAIN = 22 };

/* The attributes that decide where a record's fields are. */
struct perf_layout {
    enum arch kernel;
    uint64_t sample_type, read_format, branch_sample_type, user_registers;
    bool sample_id_all;
};

struct perf_record {
    struct event event; /* EVENT_NONE for a kind of record that makes no event */
    uint64_t id;        /* of the perf event that wrote it, if the layout has one */
    struct perf_event_header header;
    uint32_t protection; /* of an MMAP2 record, or 0 */
    /* Parts of a sample as they were recorded. `rest` is all that follows the user stack. */
    uint64_t ip;
    uint64_t cookie; /* or 0. The record of a deferred chain has it too, and the chain in `rest` */
    struct cursor counts, servers, rest;
    uint64_t addresses[CHAIN_MAX_LENGTH + 1];
};

struct perf_layout perf_layout_of(const struct perf_event_attr *attr, enum arch kernel);

/* False if the record is malformed. The event points into `bytes` and into `out`. */
bool perf_record_parse(const struct perf_layout *layout, const void *bytes, size_t size,
                       struct perf_record *out);

/* Gives a parsed sample another call chain: 64-bit entries with markers, as perf has them. */
void perf_record_set_chain(struct perf_record *record, struct cursor entries);

/* Gives a parsed sample its deferred user chain. */
void perf_record_add_user_chain(struct perf_record *record, struct cursor entries);

/* The ID of the event that wrote a record, or 0. All events of a recording keep it in one place. */
uint64_t perf_record_id(const struct perf_layout *layout, const void *bytes, size_t size);

/* Where a record with this header keeps its time. The layout must give every record one. */
size_t perf_record_time_offset(const struct perf_layout *layout,
                               const struct perf_event_header *header);

/* Tells by the name that the kernel gives a mapping whether a file is behind it. */
enum map_kind perf_record_map_kind(bool executable, const char *path);
