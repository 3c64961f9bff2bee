#include "agent/tasks/census.h"

#include "agent/system/proc.h"
#include "shared/base/clock.h"

static void take_process(struct tracker *tracker, uint32_t pid, const id_list *tids)
{
    tracker_thread(tracker, pid, pid);
    vector_for_each (tid, tids)
        tracker_sampled_thread(tracker, pid, *tid, clock_now());
}

void census_take(struct tracker *tracker, const struct perf_target *target)
{
    if (target->starts_at_exec)
        return;
    AUTO_VECTOR id_list pids = {0};
    id_list_append(&pids, &target->pids);
    if (!target->tids.count)
        proc_list_numbers("/proc", "", &pids);
    uint64_t deadline = target->tids.count ? UINT64_MAX : clock_now() + NS_PER_SECOND / 4;
    for (size_t i = pids.count; i-- && clock_now() < deadline;) {
        AUTO_VECTOR id_list tids = {0};
        proc_list_threads(pids.items[i], &tids);
        take_process(tracker, proc_process_of(pids.items[i]), &tids);
    }
    for (size_t i = 0; !pids.count && i < target->tids.count; i++) {
        uint32_t tid = target->tids.items[i];
        take_process(tracker, proc_process_of(tid), &(id_list){&tid, 1, 1});
    }
}

void census_update_names(struct tracker *tracker, const struct perf_target *target)
{
    vector_for_each (tid, &target->tids) {
        struct thread *thread = table_get_pointer(&tracker->threads, *tid);
        if (thread)
            proc_read_name(*tid, thread->name);
    }
}
