/* Compresses the record stream into chunks and segments, for the replay buffer. One thread. */
#pragma once

#include <zstd.h>

#include "agent/replay.h"
#include "shared/protocol.h"

struct chunker {
    struct replay *replay;
    ZSTD_CCtx *zstd;
    struct buffer compressed;
    struct chunk next;     /* the caller counts its samples and losses */
    uint64_t segment_size; /* of the records so far */
};

struct error *chunker_init(struct chunker *chunker, struct replay *replay);
void chunker_deinit(struct chunker *chunker);

/* Sends whole records as one chunk, and empties `records`. */
void chunker_flush(struct chunker *chunker, struct buffer *records);

/* The next chunk opens a segment. */
void chunker_end_segment(struct chunker *chunker);
