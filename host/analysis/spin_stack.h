/* Where a thread was while it spun. */
#pragma once

#include "host/analysis/sched_analysis.h"

/*
 * Fills the thread's `spin_samples` and `spin_stack`. The stack goes down for as long as more than
 * half of the samples agree, so it ends in the loop, and not in one of the things that it calls.
 */
void spin_stack_find(const struct locations *locations, struct sched_thread *thread);

/* The innermost real function of that stack, or NULL if it is empty. */
const char *spin_stack_function(const struct locations *locations,
                                const struct sched_thread *thread);
