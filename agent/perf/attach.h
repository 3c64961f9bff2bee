/*
 * Gives every thread of running processes one whole set of events, its own or inherited, while
 * those processes go on starting threads.
 *
 * A new thread copies its parent's events early in clone(2), and appears in /proc only later. So it
 * can have none, some or all of a set that was opened meanwhile, and the kernel does not say which.
 * A set is therefore opened between two witnesses. The first names every thread that can have any
 * of it, and a record from the second proves that a thread has all. A set with a child that gives
 * no such proof is closed, which takes it from all threads, and is opened again.
 */
#pragma once

#include "agent/perf/perf_descriptor.h"
#include "agent/system/target.h"

struct attach_options {
    const struct perf_target *target;
    /* Appends a thread's events to `out`. The errnum is ESRCH if the thread has ended. */
    struct error *(*open)(void *context, int tid, descriptor_list *out);
    void *context;
    /* If not NULL, called again and again meanwhile: an attach can take seconds. */
    void (*meanwhile)(void *context);
    void *meanwhile_context;
};

/* Appends the sets to `out`. `is_whole` is false if time ran out, and threads may lack events. */
struct error *attach_to_threads(const struct attach_options *options, descriptor_list *out,
                                bool *is_whole);
