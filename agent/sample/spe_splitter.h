/*
 * Cuts the bytes of a PERF_RECORD_AUX into pieces that each hold whole records of one thread. The
 * bytes come late, when threads have been switched and code may have been replaced, so it keeps a
 * bounded history of both. A zeroed splitter is ready, and does not trust context packets.
 */
#pragma once

#include "shared/base/table.h"
#include "shared/base/vector.h"
#include "shared/model/event.h"

enum { SPE_PIECE_SIZE = 32 << 10, SPE_MAX_HISTORY = 1 << 14 };

struct spe_turn {
    uint64_t end;
    uint32_t pid, tid;
};

/* The threads that have left a CPU since its last AUX record. */
struct spe_turns {
    VECTOR(struct spe_turn) turns;
    uint64_t forgotten_until;
};

struct spe_code_change {
    uint64_t time, start, end;
    uint32_t pid;
};

struct spe_splitter {
    bool trusts_context; /* context packets number threads as the other records do */
    VECTOR(struct spe_turns) cpus;
    struct table pid_by_tid; /* plus one */
    VECTOR(struct spe_code_change) changes;
    uint64_t changes_forgotten_until, last_loss;
};

void spe_splitter_init(struct spe_splitter *splitter);
void spe_splitter_deinit(struct spe_splitter *splitter);

/* Takes all events in time order, except map events that did not change a process's code. */
void spe_splitter_observe(struct spe_splitter *splitter, const struct event *event);

/* Delivers an EVENT_AUX for each piece, and a loss for the bytes that are no records. */
void spe_splitter_split(struct spe_splitter *splitter, const struct event *whole,
                        const struct event_sink *sink);
