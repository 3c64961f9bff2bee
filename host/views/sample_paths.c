#include "host/views/sample_paths.h"

void sample_paths_init(struct sample_paths *paths, const struct profile *profile,
                       const struct export_options *options, unsigned grain)
{
    *paths = (struct sample_paths){.grafter = {.tree = &paths->tree, .sites = &paths->sites}};
    sites_init(&paths->sites, profile,
               grain | (options->lines ? GRAIN_LINE : 0) | function_grain(options->no_inline));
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
