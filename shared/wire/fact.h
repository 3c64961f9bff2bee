/*
 * A fact is a message about the device that is slow to gather, so it travels beside the record
 * stream and may arrive after the samples that it explains. The host stores facts as received, and
 * has all of them in hand before it resolves a capture. Their times are CLOCK_MONOTONIC
 * nanoseconds, like those of samples.
 */
#pragma once

#include "shared/wire/message.h"

/* Where the agent's collectors send facts. `emit` copies the finished message. */
struct fact_sink {
    void (*emit)(void *context, struct message_writer *fact);
    void *context;
};

/* Whether a fact is large, and may travel at low priority, behind facts that were sent later. */
bool fact_is_bulk(const struct message_writer *fact);

/* Finishes a fact and hands it to the sink. */
void fact_emit(const struct fact_sink *sink, struct message_writer *fact);

/* Bytes that travel compressed. Pieces of FACT_PIECE_SIZE keep a fact well under 1 MiB. */
enum { FACT_PIECE_SIZE = 256 << 10, FACT_MAX_UNPACKED = 3 * FACT_PIECE_SIZE };

void fact_put_packed(struct message_writer *fact, const char *key, const void *bytes, size_t size);

/* Appends them to `out`. False if they are missing, damaged or over FACT_MAX_UNPACKED. */
bool fact_get_packed(const struct message *fact, const char *key, struct buffer *out);

/*
 * When code appeared or disappeared: after one poll, and no later than the next. The two times are
 * equal if the moment is known exactly.
 */
struct time_window {
    uint64_t after, by;
};

void fact_put_window(struct message_writer *fact, struct time_window window);
struct time_window fact_get_window(const struct message *fact);
