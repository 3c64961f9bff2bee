#include "host/export/tracks.h"

#include "host/rows/row_sort.h"
#include "shared/base/sort.h"

/* Above every tid that Linux gives. */
enum { FIRST_IDLE_TID = 1 << 23, DEFAULT_INTERVAL = 1000000 };

static uint64_t track_key(const struct profile *profile, const struct profile_sample *sample)
{
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    bool is_idle = !thread->tid && sample->cpu != PROFILE_NO_CPU;
    return (uint64_t)thread->pid << 32 |
           (is_idle ? FIRST_IDLE_TID + (uint32_t)sample->cpu : thread->tid);
}

static int compare_samples(const void *a, const void *b, void *profile)
{
    const struct profile_sample *left = a, *right = b;
    return COMPARE(track_key(profile, left), track_key(profile, right))
               ?: COMPARE(left->time, right->time);
}

void tracks_init(struct tracks *tracks, const struct profile *profile, uint32_t event)
{
    *tracks = (struct tracks){.reader.list = &tracks->samples};
    row_list_init(&tracks->samples, &samples_layout);
    samples_for_each (sample, &profile->samples) {
        if (sample->event == event)
            samples_add(&tracks->samples, *sample);
    }
    row_list_sort(&tracks->samples, compare_samples, (void *)profile);
    struct track *track = NULL;
    for (size_t i = 0; i < tracks->samples.count; i++) {
        const struct profile_sample *sample = row_reader_at(&tracks->reader, i);
        uint64_t key = track_key(profile, sample);
        if (!track || key != ((uint64_t)track->thread.pid << 32 | track->thread.tid))
            track =
                vector_push(&tracks->all, (struct track){.reader = &tracks->reader, .first = i});
        const struct profile_thread *thread = &profile->threads.items[sample->thread];
        track->thread =
            (struct profile_thread){.pid = thread->pid,
                                    .tid = (uint32_t)key,
                                    .process = *thread->process ? thread->process : "[unknown]",
                                    .name = *thread->name ? thread->name : "[unknown]"};
        track->count++;
    }
}

void tracks_deinit(struct tracks *tracks)
{
    vector_deinit(&tracks->all);
    row_reader_deinit(&tracks->reader);
    row_list_deinit(&tracks->samples);
}

uint64_t tracks_interval(const struct tracks *tracks, const struct profile *profile)
{
    enum { ENOUGH_GAPS = 1 << 16 };
    AUTO_VECTOR VECTOR(uint64_t) gaps = {0};
    size_t seen = 0, stride = 1 + tracks->samples.count / ENOUGH_GAPS;
    vector_for_each (track, &tracks->all) {
        uint64_t previous = 0;
        for (size_t i = 0; i < track->count; i++) {
            const struct profile_sample *sample = track_sample(track, i);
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
