/*
 * Packs events into the record stream: the sieve, and the delta against the thread's last snapshot.
 * Its memory is bounded by its slots and by the length of a segment. A zeroed encoder is ready.
 */
#pragma once

#include "shared/buffer.h"
#include "shared/sieve.h"
#include "shared/stream_format.h"
#include "shared/table.h"

enum { ENCODER_SLOTS = 64 };

struct encoder_slot {
    struct stream_slot common; /* its image holds the words as sampled */
    uint8_t form;
    struct sieve sieve;
    uint64_t last_use;
};

struct stream_encoder {
    struct buffer out; /* the caller takes the bytes and resets the size */
    struct buffer body;
    struct encoder_slot slots[ENCODER_SLOTS];
    struct table slot_by_tid, index_by_address;
    uint64_t time, last_new_address, uses;
};

void stream_encoder_deinit(struct stream_encoder *encoder);

/* Starts a segment: nothing that follows depends on anything before. */
void stream_encoder_reset(struct stream_encoder *encoder);

/* Any event but a sample. */
void stream_encode_event(struct stream_encoder *encoder, const struct event *event);

/* Without a sieve, registers and stack go as they are. */
void stream_encode_sample(struct stream_encoder *encoder, const struct event *event,
                          const struct sieve *sieve);
