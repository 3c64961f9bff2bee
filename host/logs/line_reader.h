/* Reads text in batches of whole lines. It never waits for more once it has a line. */
#pragma once

#include "shared/base/buffer.h"
#include "shared/base/error.h"

/* A longer line comes in pieces, which have no line end. */
enum { LINE_MAX_SIZE = 64 << 10 };

struct line {
    const char *text;      /* not terminated */
    size_t size, end_size; /* the end follows the text: CRs, an LF, both or nothing */
};

/* Zero it, and set `fd` and `name`, which are borrowed. */
struct line_reader {
    int fd;
    const char *name;
    struct buffer bytes;
    size_t taken;
    bool has_given_lines, has_ended;
};

void line_reader_deinit(struct line_reader *reader);

/* Waits for more of the input, or for its end. Lines that were taken before become invalid. */
struct error *line_reader_fill(struct line_reader *reader);

/* False if no whole line is at hand. */
bool line_reader_next(struct line_reader *reader, struct line *out);

/* Fails if the bytes at hand begin as UTF-16 does. */
struct error *line_reader_check_encoding(const struct line_reader *reader);
