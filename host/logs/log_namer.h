/*
 * Names the frames in a log, one batch of lines at a time. All lines of a batch are weighed before
 * any is named, so a later line can keep a wrong file from naming an earlier one.
 */
#pragma once

#include "host/logs/kernel_frames.h"
#include "host/logs/line_reader.h"

struct log_line {
    struct line line;
    struct logged_frame frame;
    struct placed_frame place;
    struct logged_code *code; /* or NULL */

    /* Private. */
    struct log_writer *writer;
    const struct kernel_boot *boot;
    bool follows_frame;
};

typedef VECTOR(struct log_line) log_lines;

struct log_namer;

/* The store must outlive the namer. */
struct error *log_namer_create(struct object_store *store, const struct kernel_sources *kernel,
                               struct log_namer **out);
void log_namer_destroy(struct log_namer *namer);

static inline void log_namer_destroy_at(struct log_namer **namer)
{
    log_namer_destroy(*namer);
}

/* Forgets what earlier lines have declared, before the first line of another log. */
void log_namer_start_log(struct log_namer *namer);

/* Takes the lines that the reader has at hand. The result is valid until the next call. */
const log_lines *log_namer_take(struct log_namer *namer, struct line_reader *reader);

/* Replaces `out` with what is certain of the line's frame, and counts the frame. */
void log_namer_name(struct log_namer *namer, const struct log_line *line,
                    struct source_frames *out);

const struct log_files *log_namer_files(const struct log_namer *namer);
