#include "host/profile/time_choice.h"

#include <sys/param.h>

const char *const time_choice_names[] = {"on-cpu", "off-cpu", "blocked", "runnable", "wall", NULL};

static void drop_waits(struct profile *profile)
{
    AUTO_FREE uint16_t *places = must_calloc(profile->events.count + 1, sizeof(*places));
    size_t kept = 0;
    vector_for_each (sample, &profile->samples) {
        if (!profile->events.items[sample->event].has_waits)
            profile->samples.items[kept++] = *sample;
    }
    profile->samples.count = kept;
    kept = 0;
    for (size_t i = 0; i < profile->events.count; i++) {
        places[i] = kept;
        if (!profile->events.items[i].has_waits)
            profile->events.items[kept++] = profile->events.items[i];
    }
    profile->events.count = kept;
    vector_for_each (sample, &profile->samples)
        sample->event = places[sample->event];
}

static bool is_chosen(const struct profile *profile, const struct profile_sample *sample,
                      enum time_choice choice, size_t clock)
{
    if (!profile->events.items[sample->event].has_waits)
        return choice == TIME_WALL && sample->event == clock;
    return sample->period && (choice != TIME_BLOCKED || sample->state == STATE_BLOCKED) &&
           (choice != TIME_RUNNABLE || sample->state == STATE_RUNNABLE);
}

static struct error *join_events(struct profile *profile, enum time_choice choice)
{
    const char *name = time_choice_names[choice - TIME_ON_CPU];
    size_t clock = profile_first_clock(profile), kept = 0;
    bool has_waits = false;
    vector_for_each (event, &profile->events)
        has_waits |= event->has_waits;
    if (!has_waits)
        return error_create("cannot show %s time: this profile has no time off the CPU; record "
                            "with --off-cpu, or with perf's -e sched:sched_switch --switch-events",
                            name);
    if (choice == TIME_WALL && clock == profile->events.count)
        return error_create("cannot show wall time: no event of this profile measures time on the "
                            "CPU; record cpu-clock too");
    vector_for_each (sample, &profile->samples) {
        if (!is_chosen(profile, sample, choice, clock))
            continue;
        sample->event = 0;
        profile->samples.items[kept++] = *sample;
    }
    profile->samples.count = kept;
    profile->events.count = 0;
    profile_add_event(profile, name, "nanoseconds", true);
    profile->events.items[0].has_waits = true;
    return NULL;
}

struct error *profile_choose_time(struct profile *profile, enum time_choice choice)
{
    if (choice == TIME_ON_CPU)
        drop_waits(profile);
    return choice > TIME_ON_CPU ? join_events(profile, choice) : NULL;
}

bool profile_sample_clip(struct profile_sample *sample, uint64_t from, uint64_t to)
{
    if (sample->state == STATE_RUNNING || !sample->period)
        return sample->time >= from && sample->time < to;
    uint64_t start = MAX(sample->time, from);
    uint64_t end = MIN(sample->time + MIN(sample->period, UINT64_MAX - sample->time), to);
    if (start >= end)
        return false;
    sample->time = start;
    sample->period = end - start;
    return true;
}

void profile_split_by_wait(struct profile *profile)
{
    AUTO(table_deinit) struct table split = {0};
    vector_for_each (sample, &profile->samples) {
        if (sample->state == STATE_RUNNING)
            continue;
        uint64_t key =
            (uint64_t)sample->thread << 32 | (uint32_t)sample->waker << 2 | sample->state;
        if (!table_get(&split, key)) {
            const struct profile_thread *waker = profile_sample_waker(profile, sample);
            struct profile_thread thread = profile->threads.items[sample->thread];
            thread.wait = (struct profile_wait){waker ? waker->name : NULL, waker ? waker->tid : 0,
                                                sample->state};
            vector_push(&profile->threads, thread);
            table_put(&split, key, profile->threads.count);
        }
        sample->thread = table_get(&split, key) - 1;
    }
}
