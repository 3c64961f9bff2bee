#include "host/pipeline/sched_records.h"

void sched_records_add(struct profile *profile, const struct event *event)
{
    const struct sched_event *sched = &event->sched;
    vector_push(&profile->sched,
                (struct profile_sched_record){event->time, sched->value, event->tid, sched->cpu,
                                              sched->kind});
}

void sched_records_break_off(struct profile *profile)
{
    if (profile->sched.count)
        profile_add_gap(profile, profile->sched.items[profile->sched.count - 1].time);
}
