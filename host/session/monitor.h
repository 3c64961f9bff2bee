/* Watches one device live, on a libuv loop: a recording that yields snapshots and no file. */
#pragma once

#include "host/session/live_feed.h"
#include "host/session/session.h"

struct monitor_options {
    struct transport_options transport;
    const struct record_request *request;
    struct resolve_options resolve; /* its warnings come from any thread */
    uint64_t interval;              /* nanoseconds between snapshots */
    size_t intervals;               /* in each */

    void (*on_started)(void *context);
    void (*on_snapshot)(void *context, struct live_snapshot *snapshot); /* the callee owns it */
    void (*on_output)(void *context, const void *bytes, size_t size);   /* of the command */
    void (*on_done)(void *context); /* it leaves the loop nothing to do */
    void *context;
};

struct monitor {
    struct monitor_options options;
    struct session session;
    struct error *error; /* once it is done */

    struct live_profile *profile;
    struct live_feed *feed;
    struct error *feed_error;
    bool is_feeding, is_done;
};

/* Logs in, which may block. Call monitor_deinit() in any case, once the loop has ended. */
struct error *monitor_begin(struct monitor *monitor, const struct monitor_options *options);
void monitor_deinit(struct monitor *monitor);

/* Ends the sampling, and a launched command with `signal`. There may be one last snapshot. */
void monitor_stop(struct monitor *monitor, int signal, bool wants_snapshot);

/* Stops waiting for the device. */
void monitor_abandon(struct monitor *monitor);
