/* The thread that feeds a live profile, and makes a snapshot of it at every interval. */
#pragma once

#include <pthread.h>

#include "host/session/live_profile.h"

struct queued_message {
    void *bytes;
    size_t size;
    uint64_t arrival;
};
typedef VECTOR(struct queued_message) message_queue;

enum live_order { LIVE_GO_ON, LIVE_FINISH, LIVE_QUIT };

struct live_worker {
    /* Set by the caller. The thread has the profile to itself until it is done. */
    struct live_profile *profile;
    uint64_t interval;
    void (*notify)(void *context); /* on the thread: there is a snapshot, or it is done */
    void *context;

    pthread_t thread;
    struct error *error; /* the caller's, after the join */

    pthread_mutex_t lock; /* over the rest */
    message_queue facts, chunks;
    size_t queued_bytes;
    uint64_t dropped; /* samples */
    enum live_order order;
    struct live_snapshot *snapshot;
    bool done;
};

/* Messages may be added before the start. */
#define LIVE_WORKER_IDLE ((struct live_worker){.lock = PTHREAD_MUTEX_INITIALIZER})
void live_worker_deinit(struct live_worker *worker);

struct error *live_worker_start(struct live_worker *worker);

/* It copies the bytes. While the thread is far behind, samples are dropped and counted as lost. */
struct error *live_worker_add_fact(struct live_worker *worker, const void *bytes, size_t size);
void live_worker_add_chunk(struct live_worker *worker, const struct message *message);

/* LIVE_FINISH ends with a snapshot of all that is left; LIVE_QUIT ends at once. */
void live_worker_order(struct live_worker *worker, enum live_order order);

/* The waiting snapshot, or NULL. No other is made until it is taken. If `*done`, join the thread.
 */
struct live_snapshot *live_worker_take(struct live_worker *worker, bool *done);
