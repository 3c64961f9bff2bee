/* A small recording with every kind of fact and record, as parts that each start with a letter. */
#pragma once

#include "shared/wire/message.h"

enum example_part {
    PART_UNNUMBERED = 'U', /* a message */
    PART_NUMBERED = 'N',
    PART_SEGMENT = 'S', /* records, which open a segment */
    PART_RECORDS = 'R', /* more of them */
    PART_BYTES = 'X',   /* without a frame or a block around them */
};

enum example_subject {
    EXAMPLE_PLAIN,
    EXAMPLE_KERNEL,
    EXAMPLE_JIT,
    EXAMPLE_SCHEDULER,
    EXAMPLE_COUNT
};

void example_put_recording(struct buffer *seed, enum example_subject subject);

/* The record stream alone. */
void example_put_records(struct buffer *out, bool sieved);

/* Numbers the chunks of a recording. It starts zeroed. */
struct chunk_counter {
    uint64_t segment, index;
};

/* Fills in a "chunk" for a part of either kind of records. */
void example_write_chunk(struct chunk_counter *counter, enum example_part part,
                         struct cursor records, struct message_writer *writer);
