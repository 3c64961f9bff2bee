/* Passes what a launched command prints on to the host, as "output" messages. */
#pragma once

#include <uv.h>

#include "agent/replay/replay.h"

struct output_relay;

/* Takes over `fd`, which is non-blocking. `stream` is 1 or 2. */
struct output_relay *output_relay_create(uv_loop_t *loop, int fd, int stream,
                                         struct replay *replay);

/* While the replay buffer is full the command has to wait. Call this when there may be room. */
void output_relay_resume(struct output_relay *relay);

/* Passes on what the pipe holds now, then closes it. */
void output_relay_destroy(struct output_relay *relay);
