#include "agent/system/app_watch.h"

#include <sys/param.h>

#include "agent/system/proc.h"
#include "shared/base/clock.h"
#include "shared/base/file.h"

/*
 * A process gets its name soon after its fork, so a young one is examined at each look. An old one
 * is examined now and then, since the zygote keeps a pool of processes that are not yet named.
 */
enum { YOUNG_LOOKS = 16, OLD_TURN = 16, PAUSE_PER_LOOK = 200, MAX_GENERATIONS = 64 };
static const uint64_t least_pause = 100 * NS_PER_MS;

void app_watch_init(struct app_watch *watch, const struct record_request *request)
{
    /* A count has no record of forks, so it cannot tell a newcomer from an orphan of the app. */
    *watch = (struct app_watch){.app = app_of(request), .services_only = request->count_only};
}

void app_watch_deinit(struct app_watch *watch)
{
    table_deinit(&watch->looks);
    table_deinit(&watch->taken);
}

void app_watch_note(struct app_watch *watch, const struct event *event)
{
    if (*watch->app.name && event->type == EVENT_FORK)
        table_put(&watch->taken, event->pid, true);
}

static bool descends_from_target(uint32_t pid, const struct perf_target *target)
{
    for (int i = 0; pid && i < MAX_GENERATIONS; i++, pid = proc_parent_of(pid)) {
        if (id_list_has(&target->pids, pid))
            return true;
    }
    return false;
}

static bool is_newcomer(const struct app_watch *watch, const struct perf_target *target,
                        uint32_t pid)
{
    if (table_get(&watch->taken, pid) || !app_has_process(&watch->app, pid))
        return false;
    AUTO_FREE char *name = file_read_line("/proc/%u/cmdline", pid);
    return name && (!watch->services_only || strchr(name, ':')) &&
           !descends_from_target(pid, target);
}

void app_watch_look(struct app_watch *watch, const struct perf_target *target, id_list *newcomers)
{
    if (!*watch->app.name || clock_now() < watch->next_look)
        return;
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool is_first = !watch->next_look;
    AUTO_VECTOR id_list present = {0};
    proc_list_numbers("/proc", "", &present);
    /* Both tables are made afresh, because the IDs of the dead are used again. */
    struct table looks = {0}, taken = {0};
    vector_for_each (pid, &present) {
        uint64_t count = is_first ? YOUNG_LOOKS : table_get(&watch->looks, *pid);
        bool is_due = count < YOUNG_LOOKS || (count + *pid) % OLD_TURN == 0;
        bool joins = is_due && is_newcomer(watch, target, *pid);
        if (joins)
            vector_push(newcomers, *pid);
        if (joins || table_get(&watch->taken, *pid))
            table_put(&taken, *pid, true);
        table_put(&looks, *pid, count + 1);
    }
    app_watch_deinit(watch);
    watch->looks = looks;
    watch->taken = taken;
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    watch->next_look = clock_now() + MAX(least_pause, cost * PAUSE_PER_LOOK);
}
