/*
 * The Unix socket through which a script steers a running `record`. A connection carries one line,
 * "ACTION" or "mark NAME", and gets one back once every device has acted: "ok" or "error: WHY".
 */
#pragma once

#include <sys/un.h>

#include "host/session/recorder.h"

enum { CONTROL_LINE_MAX = 256 };

struct control_socket {
    uv_pipe_t listener;
    struct recorder *recorders;
    size_t count;
    VECTOR(struct control_client *) clients;
};

struct error *control_socket_address(const char *path, struct sockaddr_un *out);

/* Checks a line, without its newline. */
struct error *control_check_line(const char *line);

/* Call control_socket_close() whether or not this succeeds. The recorders need not have begun. */
struct error *control_socket_open(struct control_socket *control, uv_loop_t *loop, const char *path,
                                  struct recorder *recorders, size_t count);

/* To be called when a recorder has started, or is done. */
void control_socket_update(struct control_socket *control);

/*
 * Call this once all recorders are done. It also accepts a zeroed struct. The loop must run again
 * before the struct is freed.
 */
void control_socket_close(struct control_socket *control);
