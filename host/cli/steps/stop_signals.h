/* The signals that end a recording: the first gently, the second at once, and a third kills. */
#pragma once

#include <uv.h>

struct stop_signals {
    void (*stop)(void *context, int signal);
    void (*abandon)(void *context);
    void *context;

    uv_signal_t watchers[5];
    unsigned seen;
};

/* Set the first three fields beforehand. Also turns a closed pipe into an error. */
void stop_signals_watch(struct stop_signals *signals, uv_loop_t *loop);

/* The loop must run again before the memory goes. */
void stop_signals_close(struct stop_signals *signals);
