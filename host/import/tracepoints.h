/* The formats of the recorded tracepoints, which say what a sample's raw bytes mean. */
#pragma once

#include "host/import/perf_header.h"
#include "shared/perf/sched_reader.h"
#include "shared/wire/fact.h"

/*
 * Sends a "tracepoint" fact for each of the header's events that the tracing data describes, and
 * names those that have no name yet.
 */
void tracepoints_send(struct cursor tracing_data, struct perf_header *header,
                      const struct fact_sink *sink);

/* Gives the reader one of those facts, if every hit of the tracepoint was recorded with its fields.
 */
void tracepoints_teach(struct sched_reader *reader, const struct perf_header *header,
                       const struct message *fact);
