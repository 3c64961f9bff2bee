#include "host/export/lanes.h"

#include "shared/base/sort.h"

/* Above every tid that Linux gives. */
enum { FIRST_IDLE_TID = 1 << 23, DEFAULT_INTERVAL = 1000000 };

static uint64_t lane_key(const struct profile *profile, const struct profile_sample *sample)
{
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    bool is_idle = !thread->tid && sample->cpu != PROFILE_NO_CPU;
    return (uint64_t)thread->pid << 32 |
           (is_idle ? FIRST_IDLE_TID + (uint32_t)sample->cpu : thread->tid);
}

static int compare_samples(const void *a, const void *b, void *profile)
{
    const struct profile_sample *left = *(void *const *)a, *right = *(void *const *)b;
    return COMPARE(lane_key(profile, left), lane_key(profile, right))
               ?: COMPARE(left->time, right->time) ?: COMPARE(left, right);
}

void lanes_init(struct lanes *lanes, const struct profile *profile, uint32_t event)
{
    *lanes = (struct lanes){0};
    vector_for_each (sample, &profile->samples) {
        if (sample->event == event)
            vector_push(&lanes->samples, sample);
    }
    if (lanes->samples.count)
        qsort_r(lanes->samples.items, lanes->samples.count, sizeof(*lanes->samples.items),
                compare_samples, (void *)profile);
    struct lane *lane = NULL;
    vector_for_each (sample, &lanes->samples) {
        uint64_t key = lane_key(profile, *sample);
        if (!lane || key != lane_key(profile, lane->samples[0]))
            lane = vector_push(&lanes->all, (struct lane){.samples = sample});
        const struct profile_thread *thread = &profile->threads.items[(*sample)->thread];
        lane->thread =
            (struct profile_thread){.pid = thread->pid,
                                    .tid = (uint32_t)key,
                                    .process = *thread->process ? thread->process : "[unknown]",
                                    .name = *thread->name ? thread->name : "[unknown]"};
        lane->count++;
    }
}

void lanes_deinit(struct lanes *lanes)
{
    vector_deinit(&lanes->all);
    vector_deinit(&lanes->samples);
}

uint64_t lanes_interval(const struct lanes *lanes, const struct profile *profile)
{
    AUTO_VECTOR VECTOR(uint64_t) gaps = {0};
    vector_for_each (lane, &lanes->all) {
        for (size_t i = 0; i < lane->count; i++) {
            const struct profile_sample *sample = lane->samples[i];
            uint64_t gap = profile_sample_nanoseconds(profile, sample)
                               ?: i ? sample->time - lane->samples[i - 1]->time
                                    : 0;
            if (gap && sample->state == STATE_RUNNING)
                vector_push(&gaps, gap);
        }
    }
    vector_sort(&gaps, compare_uint64s);
    return gaps.count ? gaps.items[gaps.count / 2] : DEFAULT_INTERVAL;
}
