/*
 * A perf.data of Linux perf, simpleperf or hiperf as a source of facts and events. It is read once,
 * front to back, and each fact comes before the first event that needs it.
 */
#pragma once

#include "host/capture/source.h"
#include "host/import/input.h"
#include "host/import/kernel_import.h"

/* Fails only if nothing can be made of the input. Damage gives one warning. */
struct error *import_run(const struct input *input, const struct import_options *options,
                         const struct source_sink *sink);
