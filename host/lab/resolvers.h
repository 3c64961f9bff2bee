/*
 * A few threads that resolve the captures of many devices in turn. Each thread keeps its files open
 * from one capture to the next, and all share the cache, so memory does not grow with the devices.
 */
#pragma once

#include <sys/queue.h>

#include "host/device/fetcher.h"
#include "host/resolve/resolve.h"

struct resolver_job {
    /* Set by the caller, and borrowed until `on_done`. */
    struct fetcher *fetcher;
    /*
     * If this is not 0, the job only unwinds the first samples of the segment there, in a capture
     * that is still growing. That fetches their files while the device can still be reached.
     */
    uint64_t glance_offset;
    bool cache_kallsyms;
    void (*on_done)(struct resolver_job *job); /* on the loop's thread */

    /* The result, which the caller releases. */
    struct error *error;
    VECTOR(struct buffer) profile; /* its stored blocks, and last its head */
    uint64_t samples, complete;

    struct capture_reader reader;
    STAILQ_ENTRY(resolver_job) link;
};

struct resolvers;

/* The options must outlive them, and their warnings come on any thread. */
struct error *resolvers_create(uv_loop_t *loop, const struct resolve_options *options,
                               unsigned threads, struct resolvers **out);

/* Once no job is left. The memory goes when the loop next runs. */
void resolvers_close(struct resolvers *resolvers);

/* `capture` is needed only during this call. `on_done` is never called before it returns. */
void resolvers_submit(struct resolvers *resolvers, struct resolver_job *job,
                      const struct capture_writer *capture);
