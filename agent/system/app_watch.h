/*
 * Finds the processes that join an app during a recording. Android has its zygote start them, so
 * they inherit no events, and nothing reports them. One thread.
 */
#pragma once

#include "agent/system/target.h"
#include "shared/base/table.h"
#include "shared/model/event.h"

struct app_watch {
    struct app app;
    bool services_only;
    struct table looks; /* for each process, how often it has been listed */
    struct table taken; /* those that have events, or have been offered */
    uint64_t next_look;
};

/* It borrows the request's app. Without one, it never finds anything. */
void app_watch_init(struct app_watch *watch, const struct record_request *request);
void app_watch_deinit(struct app_watch *watch);

/* Takes the target's events, which show the processes that have inherited theirs. */
void app_watch_note(struct app_watch *watch, const struct event *event);

/* Appends each newcomer once. Call it as often as you like: it keeps its own pace. */
void app_watch_look(struct app_watch *watch, const struct perf_target *target, id_list *newcomers);
