#include "host/analysis/spin_stack.h"

#include "shared/base/affix.h"

/* Each path is leaf first. Its root is removed at each step down the stack. */
typedef VECTOR(location_path) location_paths;

static void location_paths_deinit(location_paths *paths)
{
    vector_for_each (path, paths)
        vector_deinit(path);
    vector_deinit(paths);
}

/* The stack of a scheduler tracepoint shows the scheduler, and not the thread's own code. */
static bool shows_code(const struct profile *profile, const struct profile_sample *sample)
{
    const char *event = profile->events.items[sample->event].name;
    return sample->state == STATE_RUNNING && sample->stack != PROFILE_EMPTY_STACK &&
           !has_prefix(event, "sched:");
}

static location_paths paths_in_spin(const struct locations *locations,
                                    const struct sched_thread *thread)
{
    const struct profile *profile = locations->profile;
    location_paths paths = {0};
    ROW_READER(samples, &profile->samples);
    for (size_t end = profile->samples.count; samples.next < end;) {
        size_t middle = samples.next + (end - samples.next) / 2;
        const struct profile_sample *sample = row_reader_at(&samples, middle);
        if (sample->time <= thread->spins.from)
            samples.next = middle + 1;
        else
            end = middle;
    }
    for (const struct profile_sample *sample;
         (sample = row_reader_next(&samples)) && sample->time <= thread->spins.to;) {
        if (profile->threads.items[sample->thread].tid == thread->task.tid &&
            shows_code(profile, sample))
            locations_of_stack(locations, sample->stack, sample_mark(sample),
                               vector_push(&paths, (location_path){0}));
    }
    return paths;
}

static struct spin_frame commonest_root(const location_paths *paths)
{
    AUTO(table_deinit) struct table counts = {0};
    struct spin_frame best = {0};
    vector_for_each (path, paths) {
        if (!path->count)
            continue;
        uint32_t location = path->items[path->count - 1];
        uint64_t count = table_get(&counts, location) + 1;
        table_put(&counts, location, count);
        if (count > best.samples)
            best = (struct spin_frame){location, count};
    }
    return best;
}

void spin_stack_find(const struct locations *locations, struct sched_thread *thread)
{
    AUTO(location_paths_deinit) location_paths paths = paths_in_spin(locations, thread);
    thread->spin_samples = paths.count;
    /* Some stacks may be cut, or have no callers at all. Only those of the commonest root vote. */
    struct spin_frame frame = commonest_root(&paths);
    for (uint64_t voters = frame.samples; frame.samples * 2 > voters;
         frame = commonest_root(&paths)) {
        vector_push(&thread->spin_stack, frame);
        vector_for_each (path, &paths)
            path->count =
                path->count && path->items[path->count - 1] == frame.location ? path->count - 1 : 0;
    }
}

const char *spin_stack_function(const struct locations *locations,
                                const struct sched_thread *thread)
{
    for (size_t i = thread->spin_stack.count; i--;) {
        const struct location *location =
            &locations->all.items[thread->spin_stack.items[i].location];
        if (!location->inlined && !location->is_mark)
            return location->function;
    }
    return NULL;
}
