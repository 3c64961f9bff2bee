#include "host/export/lanes.h"

#include "host/rows/row_sort.h"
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
    const struct profile_sample *left = a, *right = b;
    return COMPARE(lane_key(profile, left), lane_key(profile, right))
               ?: COMPARE(left->time, right->time);
}

void lanes_init(struct lanes *lanes, const struct profile *profile, uint32_t event)
{
    *lanes = (struct lanes){.reader.list = &lanes->samples};
    row_list_init(&lanes->samples, &samples_layout);
    samples_for_each (sample, &profile->samples) {
        if (sample->event == event)
            samples_add(&lanes->samples, *sample);
    }
    row_list_sort(&lanes->samples, compare_samples, (void *)profile);
    struct lane *lane = NULL;
    for (size_t i = 0; i < lanes->samples.count; i++) {
        const struct profile_sample *sample = row_reader_at(&lanes->reader, i);
        uint64_t key = lane_key(profile, sample);
        if (!lane || key != ((uint64_t)lane->thread.pid << 32 | lane->thread.tid))
            lane = vector_push(&lanes->all, (struct lane){.reader = &lanes->reader, .first = i});
        const struct profile_thread *thread = &profile->threads.items[sample->thread];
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
    row_reader_deinit(&lanes->reader);
    row_list_deinit(&lanes->samples);
}

uint64_t lanes_interval(const struct lanes *lanes, const struct profile *profile)
{
    enum { ENOUGH_GAPS = 1 << 16 };
    AUTO_VECTOR VECTOR(uint64_t) gaps = {0};
    size_t seen = 0, stride = 1 + lanes->samples.count / ENOUGH_GAPS;
    vector_for_each (lane, &lanes->all) {
        uint64_t previous = 0;
        for (size_t i = 0; i < lane->count; i++) {
            const struct profile_sample *sample = lane_sample(lane, i);
            uint64_t gap = profile_sample_nanoseconds(profile, sample)
                               ?: i ? sample->time - previous
                                    : 0;
            if (gap && sample->state == STATE_RUNNING && seen++ % stride == 0)
                vector_push(&gaps, gap);
            previous = sample->time;
        }
    }
    vector_sort(&gaps, compare_uint64s);
    return gaps.count ? gaps.items[gaps.count / 2] : DEFAULT_INTERVAL;
}
