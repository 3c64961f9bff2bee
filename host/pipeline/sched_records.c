#include "host/pipeline/sched_records.h"

void sched_records_add(struct profile *profile, const struct event *event)
{
    const struct sched_event *sched = &event->sched;
    sched_add(&profile->sched, (struct profile_sched_record){event->time, sched->value, event->tid,
                                                             sched->cpu, sched->kind});
}

void sched_records_break_off(struct profile *profile)
{
    ROW_READER(records, &profile->sched);
    const struct profile_sched_record *last = row_reader_at(&records, profile->sched.count - 1);
    if (last)
        profile_add_gap(profile, last->time);
}
