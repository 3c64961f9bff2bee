/* A flight recorder's memory: the chunks of the newest whole segments. Use it from one thread. */
#pragma once

#include "agent/replay/replay.h"
#include "shared/base/vector.h"

struct held_segment {
    uint64_t start, end;
    struct buffer chunks; /* each message after its counts and its length */
};

/* Set the first two fields of a zeroed one. */
struct flight_buffer {
    uint64_t span; /* nanoseconds to keep */
    size_t limit;  /* bytes; the newest segment is kept whatever its size */
    VECTOR(struct held_segment) segments;
    bool forgot, crowded; /* it dropped a segment; it last did so for lack of room */
};

void flight_buffer_deinit(struct flight_buffer *flight);

/* Later chunks belong to a new segment. */
void flight_buffer_open_segment(struct flight_buffer *flight, uint64_t start);

/* Also forgets the segments that are too old, or do not fit. */
void flight_buffer_add(struct flight_buffer *flight, const struct buffer *chunk,
                       struct sample_counts counts, uint64_t now);

/* Moves the segments that reach into the span before `now` to the replay buffer. */
void flight_buffer_release(struct flight_buffer *flight, uint64_t now, struct replay *replay);
