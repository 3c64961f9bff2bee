/*
 * With `perf record --call-graph fp,defer` a sample has a cookie in place of its user chain, and
 * the chain follows in a record of its own when the thread returns to user space. This holds such a
 * sample back until then, and all later records with it, so that their order stays.
 */
#pragma once

#include "shared/base/table.h"
#include "shared/base/vector.h"
#include "shared/perf/perf_record.h"

struct user_chain;

struct held_record {
    uint8_t *bytes;
    size_t size;
    struct user_chain *chain; /* that it waits for, or NULL */
};

/* A zeroed one with `deliver` set is empty. */
struct deferred_chains {
    /* `chain` is NULL if the record is no deferred sample, or if its chain never came. */
    void (*deliver)(void *context, const uint8_t *bytes, size_t size, const struct cursor *chain);
    void *context;

    struct table by_tid; /* each thread's latest chain */
    VECTOR(struct held_record) queue;
    size_t head, queued_bytes, parked_bytes;
};

/* False if the caller is to use the record at once. Else it is delivered now, later or never. */
bool deferred_chains_take(struct deferred_chains *chains, const struct perf_record *record,
                          const uint8_t *bytes, size_t size);

/* Delivers all that is held. */
void deferred_chains_flush(struct deferred_chains *chains);

/* Delivers nothing. */
void deferred_chains_deinit(struct deferred_chains *chains);
