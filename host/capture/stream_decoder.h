/* Decodes the record stream into events, and validates all input. A zeroed decoder is ready. */
#pragma once

#include "shared/base/error.h"
#include "shared/base/vector.h"
#include "shared/stream/stream_format.h"

struct stream_decoder {
    struct stream_slot slots[STREAM_MAX_SLOTS];
    VECTOR(uint64_t) addresses;
    uint64_t time, last_new_address;
    uint64_t kernel_chain[CHAIN_MAX_LENGTH], user_chain[CHAIN_MAX_LENGTH];
};

void stream_decoder_deinit(struct stream_decoder *decoder);

/* To be called at the start of each segment. */
void stream_decoder_reset(struct stream_decoder *decoder);

/* Delivers whole records. After an error, only the next segment can be decoded. */
struct error *stream_decode(struct stream_decoder *decoder, const void *bytes, size_t size,
                            const struct event_sink *sink);
