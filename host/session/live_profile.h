/*
 * Keeps the latest samples of an endless recording, in bounded memory and with no file. The
 * pipeline's tables are discarded from time to time, at the start of a segment. Use it from one
 * thread.
 */
#pragma once

#include "host/resolve/resolve.h"

/* The samples of the last few ticks. Its frames are whole functions, without lines. */
struct live_snapshot {
    struct profile profile;
    uint64_t span; /* nanoseconds */
    uint64_t lost; /* since the start */
};

void live_snapshot_destroy(struct live_snapshot *snapshot);

struct live_limits {
    size_t ticks;       /* in a snapshot */
    size_t table_items; /* stack nodes, names and threads, past which the stages start afresh */
    size_t fact_bytes;  /* of new facts, likewise; the facts of ended processes go then */
};

struct live_profile;

/* `options` must outlive it. This checks them too. */
struct error *live_profile_create(const struct resolve_options *options, struct live_limits limits,
                                  struct live_profile **out);
void live_profile_destroy(struct live_profile *live);

struct error *live_profile_add_fact(struct live_profile *live, const struct message *fact);
struct error *live_profile_add_chunk(struct live_profile *live, const struct message *message);

/* Whether the kernel's symbols have come, or are known not to. Samples should wait for that. */
bool live_profile_knows_kernel(const struct live_profile *live);

/* Ends a tick that took `span` nanoseconds. The caller owns the result. */
struct live_snapshot *live_profile_tick(struct live_profile *live, uint64_t span);
