/*
 * An agent that a host starts through ssh or adb, and that goes when its one run is over.
 *
 * It prints "farstack:PLACE" (rendezvous.h) once it listens. Its standard input then tells it of
 * the host: any byte means that the host is gone for good, while the end of the input may be only a
 * cut, which a recording outlives for as long as its request says.
 */
#pragma once

#include "agent/serve/server.h"

struct one_run {
    struct server *server;
    uv_poll_t input;
    uv_timer_t timer;
    uint64_t idle_deadline; /* by the loop's clock */
    bool watches_input, input_ended, stopped;
};

/* `directory` is where commands start. */
struct error *one_run_begin(struct one_run *run, uv_loop_t *loop, struct server *server,
                            const char *directory);

/* A zeroed one too. The loop must run again before the memory goes. */
void one_run_close(struct one_run *run);
