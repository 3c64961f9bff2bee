#include "host/export/sample_paths.h"

void sample_paths_init(struct sample_paths *paths, const struct profile *profile,
                       const struct export_options *options, unsigned grain)
{
    *paths = (struct sample_paths){.grafter = {.tree = &paths->tree, .spots = &paths->spots}};
    spots_init(&paths->spots, profile,
               grain | (options->lines ? GRAIN_LINE : 0) | function_grain(options->no_inline));
    path_tree_init(&paths->tree);
    paths->waits[STATE_RUNNING] = PATH_NO_LABEL;
    paths->waits[STATE_BLOCKED] = sample_paths_add_spot(paths, "[blocked]");
    paths->waits[STATE_RUNNABLE] = sample_paths_add_spot(paths, "[runnable]");
    paths->waits[STATE_WAITING] = sample_paths_add_spot(paths, "[waiting]");
    paths->waits[STATE_PREEMPTED] = sample_paths_add_spot(paths, "[preempted]");
}

void sample_paths_deinit(struct sample_paths *paths)
{
    path_grafter_deinit(&paths->grafter);
    path_tree_deinit(&paths->tree);
    spots_deinit(&paths->spots);
}

uint32_t sample_paths_add_spot(struct sample_paths *paths, const char *name)
{
    vector_push(&paths->spots.all, (struct spot){.function = name, .source = "", .is_mark = true});
    return paths->spots.all.count - 1;
}

uint32_t sample_paths_place(struct sample_paths *paths, uint32_t root,
                            const struct profile_sample *sample)
{
    enum stack_mark mark = sample_mark(sample);
    if (mark != MARK_NONE)
        root = path_tree_child(&paths->tree, root, paths->spots.marks[mark]);
    return path_tree_child(&paths->tree, path_graft(&paths->grafter, root, sample->stack),
                           paths->waits[sample->state]);
}

enum spot_kind sample_paths_kind(const struct sample_paths *paths, uint32_t index)
{
    const struct spot *spot = &paths->spots.all.items[index];
    const struct profile_file *file = spot_file(&paths->spots, spot);
    if (index >= paths->waits[STATE_BLOCKED] && index <= paths->waits[STATE_COUNT - 1])
        return SPOT_WAIT;
    if (profile_file_is_kernel(file))
        return SPOT_KERNEL;
    if (spot->inlined)
        return SPOT_INLINED;
    return profile_file_is_runtime(file) ? SPOT_JIT
           : file->kind == FILE_USER     ? SPOT_USER
                                         : SPOT_OTHER;
}

const char *spot_kind_name(enum spot_kind kind)
{
    static const char *const names[SPOT_KINDS] = {"user",    "kernel",  "JIT",
                                                  "inlined", "waiting", "other"};
    return names[kind];
}

char *sample_paths_name(const struct sample_paths *paths, uint32_t index)
{
    const struct spot *spot = &paths->spots.all.items[index];
    return *spot->source && spot->line
               ? must_format("%s (%s:%u)", spot->function, spot->source, spot->line)
               : must_strdup(spot->function);
}
