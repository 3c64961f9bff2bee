/* Finds the threads and CPUs that a request means. */
#pragma once

#include <sys/types.h>

#include "agent/event_plan.h"

/* `launched` is the held-back command, or 0. Call target_deinit() whether or not this succeeds. */
struct error *target_init(struct perf_target *target, const struct record_request *request,
                          pid_t launched);
void target_deinit(struct perf_target *target);

/*
 * Appends the live processes that are called `name`: by their comm, by their argv[0] with or
 * without its folder, or as Android's NAME:child. Never the agent itself.
 */
void target_find_app(const char *name, id_list *pids);
