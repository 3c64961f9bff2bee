/*
 * The whole terminal, for one full-screen view at a time: its keys, its size, and its restoration,
 * even when a signal kills the process. Standard output is the terminal.
 */
#pragma once

#include <uv.h>

#include "host/output/grid.h"

enum { KEY_INTERRUPT = 3 }; /* Ctrl-C, which is no signal while the screen is up */

struct screen {
    /* Set by the caller. Keys are those of top_browser.h. */
    void (*on_key)(void *context, int key);
    void (*paint)(void *context, const struct terminal *terminal, size_t height, FILE *out);
    void *context;

    uv_tty_t keyboard;
    uv_signal_t signals[3];
    uv_timer_t escape_timer;
    char input[256];
    size_t input_size; /* of an escape sequence that is not whole yet */
    bool is_open, is_up;
};

/* False unless there is a terminal that can do this. It changes nothing on the terminal. */
bool screen_open(struct screen *screen, uv_loop_t *loop);

/* Takes the terminal over, and paints. */
void screen_enter(struct screen *screen);

/* These two do nothing unless it is up. `paint` prints that many lines. */
void screen_paint(struct screen *screen);
void screen_leave(struct screen *screen);

/* Also takes one that is not open. The loop must run again before the memory goes. */
void screen_close(struct screen *screen);
