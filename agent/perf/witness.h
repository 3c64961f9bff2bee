/*
 * A witness is a perf event that measures nothing. It is inherited like those that do, and each
 * record that it writes proves that the thread that was running has it. One thread.
 */
#pragma once

#include "agent/perf/perf_descriptor.h"
#include "agent/perf/ring_set.h"
#include "agent/system/id_list.h"

enum witness_kind {
    WITNESS_FORKS,    /* reports forks and exits */
    WITNESS_ACTIVITY, /* also switches, and a sample for each millisecond in user mode */
};

/* A zeroed one with its `cpus` set is ready. */
struct witnesses {
    const id_list *cpus;
    struct ring_set rings;
};

void witnesses_deinit(struct witnesses *witnesses);

/* Opens one on each CPU. Its records will come with `label`. The errnum is perf_event_open's. */
struct error *witnesses_open(struct witnesses *witnesses, uint32_t tid, enum witness_kind kind,
                             uint32_t label, descriptor_list *out);

/* What one record shows: the thread `tid` has the witness with this label. */
struct testimony {
    uint64_t time;
    uint32_t label;
    enum event_type type;
    uint32_t tid;
    uint32_t child; /* the thread that it has started in its own process, or 0 */
};
typedef VECTOR(struct testimony) testimony_list;

/* Fills `out` with the new records, in order of time. False if some may have been lost. */
bool witnesses_read(struct witnesses *witnesses, testimony_list *out);
