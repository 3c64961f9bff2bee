/*
 * The recorders of one command. They start together, and share the stop signals and a control
 * socket. With several devices each has its own capture, and the output holds their merged profile.
 */
#pragma once

#include "host/session/control_socket.h"
#include "shared/signals/stop_signals.h"

struct recorder_group {
    VECTOR(struct recorder) recorders;
    const char *output;

    string_list outputs;
    struct capture_writer merged; /* only with several devices */
    struct control_socket control;
    struct stop_signals signals;
};

/*
 * Each recorder gets `options`, with its own device and output. `control` is a socket's path, or
 * NULL. Call recorder_group_deinit() whether or not this succeeds.
 */
struct error *recorder_group_init(struct recorder_group *group,
                                  const struct recorder_options *options,
                                  const struct transport_options *devices, size_t count,
                                  const char *control);

/* Takes leave of the devices. Takes a zeroed group too. */
void recorder_group_deinit(struct recorder_group *group);

/* Logs in to each device, which may block, and starts them all. */
struct error *recorder_group_begin(struct recorder_group *group);

/* Runs libuv's default loop until every recorder is done. */
void recorder_group_run(struct recorder_group *group);

/* The first exit status of a launched command that is not 0, or else 0. */
int recorder_group_command_status(const struct recorder_group *group);

/*
 * With several devices: merges the profiles into the first one, and writes that to the output.
 * `*out` is NULL if no device has a profile.
 */
struct error *recorder_group_merge(struct recorder_group *group, struct profile **out);
