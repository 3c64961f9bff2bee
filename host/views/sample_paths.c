#include "host/views/sample_paths.h"

/* Above every tid that Linux gives. */
enum { FIRST_IDLE_TID = 1 << 23, DEFAULT_INTERVAL = 1000000 };

void sample_paths_init(struct sample_paths *paths, const struct profile *profile,
                       const struct export_options *options, unsigned grain)
{
    *paths = (struct sample_paths){.grafter = {.tree = &paths->tree, .sites = &paths->sites}};
    sites_init(&paths->sites, profile,
               grain | GRAIN_FUNCTION | (options->lines ? GRAIN_LINE : 0) |
                   (options->no_inline ? 0 : GRAIN_INLINED));
    path_tree_init(&paths->tree);
    paths->waits[STATE_RUNNING] = PATH_NO_LABEL;
    paths->waits[STATE_BLOCKED] = sample_paths_add_site(paths, "[blocked]");
    paths->waits[STATE_RUNNABLE] = sample_paths_add_site(paths, "[runnable]");
}

void sample_paths_deinit(struct sample_paths *paths)
{
    path_grafter_deinit(&paths->grafter);
    path_tree_deinit(&paths->tree);
    sites_deinit(&paths->sites);
}

uint32_t sample_paths_add_site(struct sample_paths *paths, const char *name)
{
    vector_push(&paths->sites.all, (struct site){.function = name, .source = "", .is_mark = true});
    return paths->sites.all.count - 1;
}

uint32_t sample_paths_place(struct sample_paths *paths, uint32_t root,
                            const struct profile_sample *sample)
{
    enum stack_mark mark = sample_mark(sample);
    if (mark != MARK_NONE)
        root = path_tree_child(&paths->tree, root, paths->sites.marks[mark]);
    return path_tree_child(&paths->tree, path_graft(&paths->grafter, root, sample->stack),
                           paths->waits[sample->state]);
}

enum code_kind sample_paths_kind(const struct sample_paths *paths, uint32_t index)
{
    const struct site *site = &paths->sites.all.items[index];
    const struct profile_file *file = site_file(&paths->sites, site);
    if (index == paths->waits[STATE_BLOCKED] || index == paths->waits[STATE_RUNNABLE])
        return CODE_WAIT;
    if (profile_file_is_kernel(file))
        return CODE_KERNEL;
    if (site->inlined)
        return CODE_INLINED;
    return file->kind == FILE_JIT ? CODE_JIT : file->kind == FILE_USER ? CODE_USER : CODE_OTHER;
}

const char *code_kind_name(enum code_kind kind)
{
    static const char *const names[CODE_KINDS] = {"user",    "kernel",  "JIT",
                                                  "inlined", "waiting", "other"};
    return names[kind];
}

char *sample_paths_name(const struct sample_paths *paths, uint32_t index)
{
    const struct site *site = &paths->sites.all.items[index];
    return *site->source && site->line
               ? must_format("%s (%s:%u)", site->function, site->source, site->line)
               : must_strdup(site->function);
}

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

static int compare_gaps(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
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
    vector_sort(&gaps, compare_gaps);
    return gaps.count ? gaps.items[gaps.count / 2] : DEFAULT_INTERVAL;
}
