/* The facts that later samples may need, held in memory. A zeroed one is empty. */
#pragma once

#include "host/session/fact_lifetimes.h"

struct kept_facts {
    struct fact_lifetimes lifetimes;
    struct buffer facts; /* each after its size */
};

void kept_facts_deinit(struct kept_facts *kept);

/* Copies the fact, unless it names no code. Fails past a bound that no agent reaches. */
struct error *kept_facts_add(struct kept_facts *kept, const struct message *fact);

/* Drops those that only samples from before `time` need. */
void kept_facts_advance(struct kept_facts *kept, uint64_t time);

/* Visits them in the order in which they came. */
void kept_facts_visit(const struct kept_facts *kept,
                      void (*visit)(void *context, const struct message *fact), void *context);
