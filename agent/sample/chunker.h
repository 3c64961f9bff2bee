/* Compresses the record stream into chunks and segments for the replay buffer, on one thread. */
#pragma once

#include <zstd.h>

#include "agent/replay/flight_buffer.h"
#include "shared/wire/protocol.h"

struct chunker {
    struct replay *replay;
    struct flight_buffer flight; /* holds the chunks while a flight recorder runs */
    ZSTD_CCtx *zstd;
    struct buffer compressed;
    struct chunk next;     /* the caller counts its samples and losses */
    uint64_t segment_size; /* of the records so far */
    uint64_t segment_start;
};

struct error *chunker_init(struct chunker *chunker, const struct record_request *request,
                           struct replay *replay, uint64_t now);
void chunker_deinit(struct chunker *chunker);

/* Sends whole records as one chunk, and empties `records`. */
void chunker_flush(struct chunker *chunker, struct buffer *records);

/* The next chunk opens a segment. */
void chunker_end_segment(struct chunker *chunker, uint64_t now);
