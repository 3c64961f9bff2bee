/* The line that shows a recording's progress on a terminal, and what is printed around it. */
#pragma once

#include "host/session/recorder_group.h"

/* It shows nothing unless standard error is a terminal. */
struct progress {
    uv_timer_t timer;
    const struct recorder *recorders;
    size_t count;
    bool shown, output_is_mid_line; /* under standard error's lock */
};

/* Runs the recorders to their end, and shows the line meanwhile. */
struct error *progress_record(struct progress *progress, struct recorder_group *group);

/* Prints warnings, from any thread, without mangling the line. */
struct warning_sink progress_warnings(struct progress *progress);

/* Writes what the command printed. */
void progress_pass_output(struct progress *progress, int fd, const void *bytes, size_t size);
