/*
 * An agent that a host starts through ssh or adb, and that exits after one run. It prints
 * "farstack:PLACE" (see rendezvous.h) once it listens.
 *
 * Any byte on its standard input means that the host is gone for good. The end of the input may be
 * only a cut, so a recording continues for as long as its request allows.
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

/* `directory` is where commands start. `abstract` is as for rendezvous_listen(). */
struct error *one_run_begin(struct one_run *run, uv_loop_t *loop, struct server *server,
                            const char *directory, bool abstract);

/* Also accepts a zeroed struct. The loop must run again before the struct is freed. */
void one_run_close(struct one_run *run);
