/*
 * Threads that do the slow work of a libuv loop. Requests wait in a mailbox, are begun in order,
 * and are answered on the loop. All decisions stay there, so a request needs no lock.
 *
 * libuv's own pool will not do: a request may wait for a file for as long as a device is away, and
 * would hold up every other device, and the loop's own look-ups and syncs.
 */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "shared/base/error.h"

struct request {
    struct error *(*run)(void *context);                 /* on a thread of the worker */
    void (*on_done)(void *context, struct error *error); /* on the loop; it owns the error */
    void *context;

    bool is_pending; /* from worker_post() until just before `on_done` */
    struct error *error;
    STAILQ_ENTRY(request) link;
};

struct worker;

struct error *worker_create(uv_loop_t *loop, unsigned threads, struct worker **out);

/* Once no request is pending. It may be NULL. The memory goes when the loop next runs. */
void worker_close(struct worker *worker);

/* The request is borrowed until `on_done`, which is never called before this returns. */
void worker_post(struct worker *worker, struct request *request);
