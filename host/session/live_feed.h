/*
 * Decides when the messages of a recording go to a live profile, and when that makes a snapshot. It
 * runs on a libuv loop, and leaves the work to a worker.
 */
#pragma once

#include <uv.h>

#include "host/session/live_profile.h"

struct live_feed_options {
    uv_loop_t *loop;
    struct live_profile *profile; /* the feed has it to itself */
    uint64_t interval;            /* nanoseconds between snapshots */
    void (*on_snapshot)(void *context, struct live_snapshot *snapshot); /* the callee owns it */
    /* Once, after the start. The feed then leaves the loop nothing to do. It owns the error. */
    void (*on_done)(void *context, struct error *error);
    void *context;
};

struct live_feed;

struct live_feed *live_feed_create(const struct live_feed_options *options);

/* If it was started, once the loop has ended. */
void live_feed_destroy(struct live_feed *feed);

struct error *live_feed_start(struct live_feed *feed);

/*
 * Copies a fact or a chunk, also before the start. While the worker is far behind, samples are
 * dropped and counted as lost.
 */
struct error *live_feed_add(struct live_feed *feed, const struct message *message);

/* Ends it, with a snapshot of all that is left or else at once. */
void live_feed_stop(struct live_feed *feed, bool wants_snapshot);
