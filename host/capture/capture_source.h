/* A capture as a source of facts and events. */
#pragma once

#include <zstd.h>

#include "host/capture/capture_reader.h"
#include "host/capture/source.h"
#include "host/capture/stream_decoder.h"
#include "shared/wire/protocol.h"

struct capture_source {
    struct capture_reader reader;
    ZSTD_DCtx *zstd;
    struct stream_decoder *decoder;
    struct buffer records;
    bool in_segment; /* and the next chunk is known, or else all up to the next segment is lost */
    uint64_t segment, next_index;
    uint64_t sample_bytes, samples; /* in the chunks so far, by their own account */
};

/* Takes over the reader, and starts at the beginning. */
void capture_source_init(struct capture_source *source, struct capture_reader *reader);
void capture_source_deinit(struct capture_source *source);
void capture_source_rewind(struct capture_source *source);

/*
 * Delivers what the next block holds, if the sink has a function for that. False at the end, for
 * now. Samples that damage has made unreadable become an EVENT_LOSS.
 */
bool capture_source_step(struct capture_source *source, const struct source_sink *sink);

/* The same for a chunk that is in no file. The reader may be CAPTURE_READER_NONE. */
void capture_source_deliver(struct capture_source *source, const struct chunk *chunk,
                            const struct event_sink *events);

/*
 * From the beginning: every fact, then every event. It warns once of any damage. That, or a missing
 * end, is then delivered as a last "notice" fact.
 */
void capture_source_run(struct capture_source *source, const struct source_sink *sink,
                        const struct warning_sink *warnings);

/* The first and last steps of that, for a caller that delivers the events by itself. */

/* What the capture should contain, according to its facts. */
struct capture_extent {
    bool has_start, has_end, is_part;
    uint64_t samples, damaged;
};

struct capture_extent capture_source_run_facts(struct capture_source *source,
                                               const struct source_sink *sink);

/* `source` must be at the end, and its `samples` and `reader.damaged` must cover every chunk. */
void capture_source_conclude(struct capture_source *source, const struct capture_extent *extent,
                             const struct source_sink *sink, const struct warning_sink *warnings);
