/*
 * The thread that unwinds a capture while it grows. That gives the progress line its figures, and
 * gets files from the device while it is there. Facts can come after the samples that they explain,
 * so once the capture is whole the thread resolves it afresh, with every file at hand.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "host/resolve/resolve.h"

struct follower {
    /* Set by the caller. The thread has the store to itself until it is done. */
    const struct pipeline_options *options;
    struct object_store *store;
    void (*on_done)(void *context); /* called on the thread */
    void *context;

    atomic_uint_fast64_t unwound, whole; /* samples so far */
    struct profile profile;              /* the result, once it is done */
    struct error *error;

    pthread_t thread;
    struct capture_source source;
    atomic_bool capture_is_whole;
};

/* So that a bad --kallsyms or --unwinder is found before a recording, and not after it. */
struct error *follower_check_options(const struct pipeline_options *options,
                                     struct object_store *store);

struct error *follower_start(struct follower *follower, const struct capture_writer *capture);

/* Nothing more will be written. */
void follower_finish(struct follower *follower);

/* After `on_done`. The profile and the error are the caller's. */
void follower_join(struct follower *follower);
