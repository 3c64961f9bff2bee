/*
 * Keeps what this machine's /proc/kallsyms gave for a recording. The kernel takes a tenth of a
 * second to print it, which is half the time that a perf.data of a gigabyte takes.
 */
#pragma once

#include "shared/wire/fact.h"

/* Sends kallsyms facts, and returns whether it found symbols that fit. */
typedef bool kallsyms_sender(const void *context, const struct fact_sink *sink);

/*
 * Calls `send`, or repeats what it sent in this boot, with the same modules loaded, for an equal
 * `placement`: a hash of all else that its result depends on.
 */
bool running_kernel_send(uint64_t placement, kallsyms_sender *send, const void *context,
                         const struct fact_sink *sink);
