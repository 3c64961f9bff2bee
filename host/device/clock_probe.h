/* Relates a device's clock to this machine's, using the quickest of a few round trips. */
#pragma once

#include "shared/link/link.h"

struct clock_probe {
    uint64_t asked; /* when the open question was sent, or 0 */
    uint64_t best_trip;
    unsigned rounds;
};

/* Starts afresh. */
void clock_probe_begin(struct clock_probe *probe, struct link *link);

/* Takes a "time" message. If it is the best so far, fills in the "clock" fact and returns true. */
bool clock_probe_receive(struct clock_probe *probe, struct link *link, const struct message *answer,
                         struct message_writer *fact);
