/*
 * Tells which facts of a recording are still needed, from the lifetimes in the table of facts. Code
 * that drops old samples asks here which facts it may drop too. A zeroed struct is empty.
 */
#pragma once

#include "shared/base/table.h"
#include "shared/wire/message.h"

struct fact_lifetimes {
    struct table processes;
};

void fact_lifetimes_deinit(struct fact_lifetimes *lifetimes);

/* Takes every fact, in order. */
void fact_lifetimes_add(struct fact_lifetimes *lifetimes, const struct message *fact);

/* No sample from before `time` will be resolved any more. */
void fact_lifetimes_advance(struct fact_lifetimes *lifetimes, uint64_t time);

/* Whether one of the other samples may need this fact for its names. */
bool fact_lifetimes_is_needed(const struct fact_lifetimes *lifetimes, const struct message *fact);
