/* Writes events into a new capture through the agent's encoder. A failure ends the program. */
#pragma once

#include "host/capture/capture_source.h"
#include "host/capture/capture_writer.h"
#include "host/tasks/tasks.h"
#include "shared/stream/stream_encoder.h"
#include "shared/wire/protocol.h"

struct reencoder {
    struct capture_source source;
    struct capture_writer writer;
    struct tasks tasks;
    struct stream_encoder encoder;
    ZSTD_CCtx *zstd;
    struct chunk chunk;
    uint64_t address_mask;
};

/* `reencoder` starts zeroed. Every fact of the input is copied at once. */
void reencoder_open(struct reencoder *reencoder, const char *input, const char *output);

/* Sieves a sample, whether or not it has been sieved before. */
void reencoder_add(struct reencoder *reencoder, const struct event *event);

void reencoder_finish(struct reencoder *reencoder);
