/* Finds the file and the link-time address of a program's frame, and tests them against the log. */
#pragma once

#include "host/logs/log_file.h"

/* What the frame before says of a frame. */
enum callee_kind {
    CALLEE_NONE,
    CALLEE_PLAIN,
    CALLEE_SIGNAL,  /* a trampoline, so the frame was interrupted */
    CALLEE_UNKNOWN, /* it may have been a trampoline */
};

/* `callee` is updated for the next frame of the same backtrace. `out` starts zeroed. */
void user_frame_place(struct log_files *files, const struct logged_frame *frame,
                      enum callee_kind *callee, struct placed_frame *out);

/* Tests an unverified file against the bytes that the kernel read at a fault. */
void user_frame_compare_code(const struct placed_frame *frame, const uint8_t *bytes, size_t size);
