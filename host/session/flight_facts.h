/*
 * A flight recorder sends its facts at once, and its samples only at the end. This holds back the
 * facts about processes until then, so that the capture gets none of those that ended long before.
 */
#pragma once

#include "host/capture/capture_writer.h"
#include "host/session/kept_facts.h"

/* Set the first two fields of a zeroed one. */
struct flight_facts {
    struct capture_writer *capture;
    uint64_t span; /* the nanoseconds that the device keeps; with 0, nothing is held back */
    struct kept_facts held;
    size_t size_when_thinned;
    struct error *error;
};

void flight_facts_deinit(struct flight_facts *flight);

/* Takes each fact and chunk of the recording, and writes it to the capture unless it can wait. */
struct error *flight_facts_store(struct flight_facts *flight, enum block_kind kind,
                                 const struct message *message);
