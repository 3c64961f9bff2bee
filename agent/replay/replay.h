/*
 * The numbered messages of a recording, kept until the host has them on disk, so that a new
 * connection goes on where the last one stopped. Any thread may add; one thread sends.
 */
#pragma once

#include "shared/wire/message.h"

enum replay_priority {
    PRIORITY_SAMPLES,
    PRIORITY_BULK, /* sent, in order, only when nothing else waits */
    PRIORITY_COUNT,
};

struct sample_counts {
    uint64_t samples, lost;
};

struct replay;

/* `wake` is called, on the adding thread, whenever there is something new to send. */
struct replay *replay_create(size_t limit, void (*wake)(void *context), void *context);
void replay_destroy(struct replay *replay);

/* Always succeeds. A caller that can drop or wait checks replay_is_full() first. */
void replay_add(struct replay *replay, struct message_writer *message,
                enum replay_priority priority);
bool replay_is_full(struct replay *replay);

/* Adds a finished "chunk" message, and counts what it holds. */
void replay_add_chunk(struct replay *replay, const void *bytes, size_t size,
                      struct sample_counts counts);
struct sample_counts replay_totals(struct replay *replay);

struct replay_part {
    uint64_t sequence;
    size_t offset, message_size;
    struct cursor bytes; /* valid until the message is acknowledged */
};

/* Takes the next message to send, or the next `limit` bytes of it. False if there is none. */
bool replay_next(struct replay *replay, size_t limit, struct replay_part *out);

void replay_acknowledge(struct replay *replay, uint64_t sequence);

/*
 * Sends again from `offset` bytes into the message after `sequence`. False if that is gone, or was
 * never sent.
 */
bool replay_rewind(struct replay *replay, uint64_t sequence, uint64_t offset);
