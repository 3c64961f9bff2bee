/* Gets files from the device for another thread, one at a time, over the loop's link. */
#pragma once

#include <pthread.h>

#include "shared/link.h"

struct fetcher {
    uv_async_t wanted;
    struct link *link; /* the loop's own; NULL while there is none */
    pthread_mutex_t lock;
    pthread_cond_t answered;
    bool given_up;
    bool impatient; /* a fetch fails rather than wait for a link; set by the owner */
    struct fetch *current;
    uint64_t last_id;
};

void fetcher_init(struct fetcher *fetcher, uv_loop_t *loop);

/* Once no other thread uses it. The loop must run again before the memory goes. */
void fetcher_close(struct fetcher *fetcher);

/*
 * On another thread: writes the file to `fd`. `context` is the fetcher. It has the form of
 * object_search's `fetch`. The error's errnum is ENOTCONN if the device could not be asked.
 */
struct error *fetcher_fetch(void *context, const struct identity *identity, const char *path,
                            int fd);

/* A file under way starts over on each new link. NULL while there is none. */
void fetcher_set_link(struct fetcher *fetcher, struct link *link);

/* Takes a "file" message. */
void fetcher_receive(struct fetcher *fetcher, const struct message *piece);

/* Fails the fetch under way if nothing of it has come for that many nanoseconds. */
void fetcher_expire(struct fetcher *fetcher, uint64_t patience);

/* The device is gone: every fetch fails from now on. */
void fetcher_give_up(struct fetcher *fetcher);
