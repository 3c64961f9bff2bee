/* Pause, resume and marker requests to a device. Each is done exactly once, even across a cut. */
#pragma once

#include "shared/base/vector.h"
#include "shared/link/link.h"

/* `done` is false if the recording ended first. */
typedef void control_callback(void *context, bool done);

/* A zeroed one is ready. */
struct controls {
    struct link *link;
    VECTOR(struct control {
        uint64_t id;
        char *action;
        char *name;
        control_callback *callback;
        void *context;
    }) pending;
    uint64_t last_id;
    bool ended;
};

/* Calls back once the device's answer is stored, or at once if the recording is over. */
void controls_send(struct controls *controls, const char *action, const char *name,
                   control_callback *callback, void *context);

/* `link` is NULL while there is no connection. */
void controls_set_link(struct controls *controls, struct link *link);

/* Takes any fact. */
void controls_receive(struct controls *controls, const struct message *fact);

/* Fails all that is pending or still to come, and releases the memory. */
void controls_end(struct controls *controls);
