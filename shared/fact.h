/*
 * A fact is a message about the device that is slow to gather, so it travels beside the record
 * stream and may arrive after the samples that it explains. The host stores facts as received, and
 * has all of them in hand before it resolves a capture. Their times are CLOCK_MONOTONIC
 * nanoseconds, like those of samples.
 */
#pragma once

#include "shared/message.h"

/* Where the agent's collectors send facts. `emit` copies the finished message. */
struct fact_sink {
    void (*emit)(void *context, struct message_writer *fact);
    void *context;
};
