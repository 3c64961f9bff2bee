/* Sieves stopped threads, and sends them as facts. Use it from the tracker's thread. */
#pragma once

#include "agent/tasks/tracker.h"
#include "shared/wire/stopped_fact.h"

/* The threads are all of one process. They are sieved in place, unless `raw_stacks` is set. */
void stop_packer_send(struct tracker *tracker, struct stopped_thread *threads, size_t count,
                      bool raw_stacks, const struct fact_sink *sink);
