/*
 * Sees the crashes of all processes, through the kernel's tracepoint for the delivery of a signal.
 * That needs root, and gives only a sample's window of the stack, but it traces no process.
 */
#pragma once

#include "agent/perf/ring.h"
#include "agent/system/id_list.h"
#include "shared/model/stopped_thread.h"

struct crash_ring {
    int fd;
    struct ring ring;
};

/* A zeroed tap sees nothing. */
struct crash_tap {
    VECTOR(struct crash_ring) rings;
    struct perf_layout layout;
    size_t signal_offset, code_offset; /* in the tracepoint's record */
};

/* Without the right or the tracepoint, the tap stays as it is. */
void crash_tap_open(struct crash_tap *tap, const id_list *cpus);
void crash_tap_deinit(struct crash_tap *tap);

/* Fills a zeroed thread with the next crash, which the caller releases. False if there is none. */
bool crash_tap_next(struct crash_tap *tap, struct stopped_thread *out);
