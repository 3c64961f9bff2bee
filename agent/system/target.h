/* Finds the threads and CPUs that a request selects. */
#pragma once

#include <sys/types.h>

#include "agent/system/id_list.h"

struct perf_target {
    id_list tids;     /* none: every task */
    id_list pids;     /* the running processes whose threads those are, if it means them all */
    id_list cpus;     /* where it is measured */
    id_list all_cpus; /* where it can run */
    bool starts_at_exec, inherit;
};

/* `launched` is the held-back command, or 0. Call target_deinit() whether or not this succeeds. */
struct error *target_init(struct perf_target *target, const struct record_request *request,
                          pid_t launched);
void target_copy(struct perf_target *copy, const struct perf_target *target);
void target_deinit(struct perf_target *target);

/* False once the processes or threads that were named have all ended. */
bool target_is_alive(const struct perf_target *target);

struct app {
    const char *name; /* empty for none */
    struct android_user user;
};

/* It borrows from the request. */
struct app app_of(const struct record_request *request);

/*
 * Whether that is a live process with the app's name: by its comm, by its argv[0] with or without
 * its folder, or as Android's NAME:child. Never the agent itself.
 */
bool app_has_process(const struct app *app, uint32_t pid);
void app_list_processes(const struct app *app, id_list *pids);
