/* One named frame of a crash, as text and as JSON. It is the same for logs, cores and stacks. */
#pragma once

#include "host/output/json.h"
#include "host/symbolize/source_frame.h"

struct named_frame {
    const struct source_frames *names;
    bool is_unverified; /* its file was matched without a build ID */
    bool hides_inlined;
};

/*
 * Appends a line for each function, the innermost first, or nothing if nothing is known. Each line
 * has `lead` before it and `line_end` after it:
 *
 *     parse_digit at src/parse.c:12 (inlined)
 *     parse at src/parse.c:40
 */
void named_frame_append(const struct named_frame *frame, const char *lead, const char *line_end,
                        struct buffer *out);

/* Puts "functions", the innermost first, "function_start", "folded" and "unverified". */
void named_frame_put(const struct named_frame *frame, struct json object);
