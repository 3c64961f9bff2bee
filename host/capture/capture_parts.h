/* Divides a capture into runs of whole segments, which other sources can then decode alone. */
#pragma once

#include "host/capture/capture_source.h"

struct capture_part {
    uint64_t start, end;
};

/* Begins at the start of the capture, with `whole`'s counts at zero. */
struct capture_parts {
    struct capture_source *whole;
    uint64_t next; /* UINT64_MAX after the last part */
};

struct capture_parts capture_parts_begin(struct capture_source *whole);

/* False after the last. There is at least one. */
bool capture_parts_next(struct capture_parts *parts, struct capture_part *out);

/* Makes a source for parts. False if there are no descriptors left. */
bool capture_parts_open(const struct capture_parts *parts, struct capture_source *out);

void capture_part_run(struct capture_source *source, const struct capture_part *part,
                      const struct event_sink *events);

/* Adds the counts of a part's source to those of the whole capture, and releases it. */
void capture_parts_close(struct capture_parts *parts, struct capture_source *source);
