/* The formats of the recorded tracepoints, which say what a sample's raw bytes mean. */
#pragma once

#include "host/import/perf_header.h"
#include "shared/fact.h"

/*
 * Sends a "tracepoint" fact for each of the header's events that the tracing data describes, and
 * names those that have no name yet.
 */
void tracepoints_send(struct cursor tracing_data, struct perf_header *header,
                      const struct fact_sink *sink);
