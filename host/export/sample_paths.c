#include "host/export/sample_paths.h"

void sample_paths_init(struct sample_paths *paths, const struct profile *profile,
                       const struct export_options *options, unsigned grain)
{
    *paths =
        (struct sample_paths){.grafter = {.tree = &paths->tree, .locations = &paths->locations}};
    locations_init(&paths->locations, profile,
                   grain | (options->lines ? GRAIN_LINE : 0) | function_grain(options->no_inline));
    path_tree_init(&paths->tree);
    paths->waits[STATE_RUNNING] = PATH_NO_LABEL;
    paths->waits[STATE_BLOCKED] = sample_paths_add_location(paths, "[blocked]");
    paths->waits[STATE_RUNNABLE] = sample_paths_add_location(paths, "[runnable]");
    paths->waits[STATE_WAITING] = sample_paths_add_location(paths, "[waiting]");
    paths->waits[STATE_PREEMPTED] = sample_paths_add_location(paths, "[preempted]");
}

void sample_paths_deinit(struct sample_paths *paths)
{
    path_grafter_deinit(&paths->grafter);
    path_tree_deinit(&paths->tree);
    locations_deinit(&paths->locations);
}

uint32_t sample_paths_add_location(struct sample_paths *paths, const char *name)
{
    vector_push(&paths->locations.all,
                (struct location){.function = name, .source = "", .is_mark = true});
    return paths->locations.all.count - 1;
}

uint32_t sample_paths_place(struct sample_paths *paths, uint32_t root,
                            const struct profile_sample *sample)
{
    enum stack_mark mark = sample_mark(sample);
    if (mark != MARK_NONE)
        root = path_tree_child(&paths->tree, root, paths->locations.marks[mark]);
    return path_tree_child(&paths->tree, path_graft(&paths->grafter, root, sample->stack),
                           paths->waits[sample->state]);
}

enum location_kind sample_paths_kind(const struct sample_paths *paths, uint32_t index)
{
    const struct location *location = &paths->locations.all.items[index];
    const struct profile_file *file = location_file(&paths->locations, location);
    if (index >= paths->waits[STATE_BLOCKED] && index <= paths->waits[STATE_COUNT - 1])
        return LOCATION_WAIT;
    if (profile_file_is_kernel(file))
        return LOCATION_KERNEL;
    if (location->inlined)
        return LOCATION_INLINED;
    return profile_file_is_runtime(file) ? LOCATION_JIT
           : file->kind == FILE_USER     ? LOCATION_USER
                                         : LOCATION_OTHER;
}

const char *location_kind_name(enum location_kind kind)
{
    static const char *const names[LOCATION_KINDS] = {"user",    "kernel",  "JIT",
                                                      "inlined", "waiting", "other"};
    return names[kind];
}

char *sample_paths_name(const struct sample_paths *paths, uint32_t index)
{
    const struct location *location = &paths->locations.all.items[index];
    return *location->source && location->line
               ? must_format("%s (%s:%u)", location->function, location->source, location->line)
               : must_strdup(location->function);
}
