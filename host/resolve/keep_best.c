#include "host/resolve/keep_best.h"

#include <sys/param.h>

struct merger {
    struct profile *fresh;
    const struct profile *old;
    bool lines;
    struct table imported_frames, imported_stacks; /* old index to 1 + fresh index */
    VECTOR(uint32_t) path;
};

static unsigned name_quality(const struct profile *profile, const struct profile_frame *frame,
                             bool lines)
{
    const struct profile_location *location = profile_frame_locations(profile, frame);
    const struct profile_function *function = &profile->functions.items[location->function];
    if (profile_function_is_nameless(profile, function))
        return function->start != 0;
    return 2 + (lines && location[frame->location_count - 1].line);
}

static void copy_names(struct merger *merger, const struct profile_frame *from, uint32_t to)
{
    const struct profile *old = merger->old;
    const struct profile_location *locations = profile_frame_locations(old, from);
    size_t count = merger->lines ? from->location_count : 1;
    AUTO_FREE struct profile_name *names = must_calloc(count, sizeof(*names));
    for (size_t i = 0; i < count; i++) {
        names[i].function = old->functions.items[locations[i].function].name;
        names[i].source = merger->lines ? locations[i].source : NULL;
        names[i].line = merger->lines ? locations[i].line : 0;
    }
    profile_name_frame(merger->fresh, to, old->functions.items[locations[0].function].start, names,
                       count);
}

/* The fresh profile's frame for the same place, with the better of the two names. */
static uint32_t import_frame(struct merger *merger, uint32_t index)
{
    uint32_t known = table_get(&merger->imported_frames, index);
    if (known)
        return known - 1;
    struct profile *fresh = merger->fresh;
    const struct profile_frame *from = &merger->old->frames.items[index];
    const struct profile_file *old_file = &merger->old->files.items[from->file];
    uint32_t file = profile_intern_file(fresh, old_file->kind, old_file->path, &old_file->identity);
    /* An address does not tell generated code apart, and its names are in the capture anyway. */
    uint32_t to = (old_file->kind == FILE_JIT ? profile_add_frame : profile_intern_frame)(
        fresh, file, from->address, from->runtime_address, from->is_return);
    if (name_quality(merger->old, from, merger->lines) >
        name_quality(fresh, &fresh->frames.items[to], merger->lines)) {
        copy_names(merger, from, to);
        fresh->files.items[file].symbols = MAX(fresh->files.items[file].symbols, old_file->symbols);
    }
    table_put(&merger->imported_frames, index, to + 1);
    return to;
}

/* The usual case: the same frame at the same index, under the same name. */
static bool is_repeated(const struct merger *merger, uint32_t index)
{
    const struct profile *fresh = merger->fresh, *old = merger->old;
    if (index >= fresh->frames.count)
        return false;
    const struct profile_frame *a = &fresh->frames.items[index], *b = &old->frames.items[index];
    const struct profile_location *ours = profile_frame_locations(fresh, a),
                                  *theirs = profile_frame_locations(old, b);
    const struct profile_file *file = &fresh->files.items[a->file];
    return a->address == b->address && a->is_return == b->is_return && file->identity.kind &&
           identity_equal(&file->identity, &old->files.items[b->file].identity) &&
           (!merger->lines || ours[a->location_count - 1].line ||
            !theirs[b->location_count - 1].line) &&
           !strcmp(fresh->functions.items[ours->function].name,
                   old->functions.items[theirs->function].name);
}

static uint32_t import_stack(struct merger *merger, uint32_t node)
{
    const struct profile_stack *nodes = merger->old->stacks.items;
    for (; node != PROFILE_EMPTY_STACK && !table_get(&merger->imported_stacks, node);
         node = nodes[node].parent)
        vector_push(&merger->path, node);
    uint32_t stack = table_get(&merger->imported_stacks, node);
    while (merger->path.count) {
        node = merger->path.items[--merger->path.count];
        stack = profile_intern_stack(merger->fresh, stack, import_frame(merger, nodes[node].frame));
        table_put(&merger->imported_stacks, node, stack);
    }
    return stack;
}

static size_t depth_of(const struct profile *profile, uint32_t node)
{
    size_t depth = 0;
    for (; node != PROFILE_EMPTY_STACK; node = profile->stacks.items[node].parent)
        depth++;
    return depth;
}

static unsigned wholeness(const struct profile_sample *sample)
{
    return sample->end == STACK_COMPLETE ? 2 : sample->repair != REPAIR_NONE;
}

static bool old_is_better(const struct merger *merger, const struct profile_sample *fresh,
                          const struct profile_sample *old)
{
    if (wholeness(old) != wholeness(fresh) || wholeness(old))
        return wholeness(old) > wholeness(fresh);
    size_t old_depth = depth_of(merger->old, old->stack);
    size_t fresh_depth = depth_of(merger->fresh, fresh->stack);
    return old_depth > fresh_depth ||
           (old_depth == fresh_depth && fresh->end == STACK_FILE_MISSING && old->end != fresh->end);
}

/* A joined stack cannot be cut back, so with --no-join it is no candidate. */
static void keep_best_stacks(struct merger *merger, bool no_join)
{
    for (size_t i = 0; i < merger->fresh->samples.count; i++) {
        struct profile_sample *sample = &merger->fresh->samples.items[i];
        const struct profile_sample *old = &merger->old->samples.items[i];
        if ((no_join && old->repair == REPAIR_JOINED) || !old_is_better(merger, sample, old))
            continue;
        sample->stack = import_stack(merger, old->stack);
        sample->end = old->end;
        sample->repair = old->repair;
    }
}

bool keep_best(struct profile *fresh, const struct profile *old,
               const struct pipeline_options *options)
{
    if (fresh->samples.count != old->samples.count)
        return false;
    struct merger merger = {.fresh = fresh, .old = old, .lines = !options->no_inline};
    for (uint32_t i = 0; i < old->frames.count; i++) {
        if (old->files.items[old->frames.items[i].file].kind != FILE_JIT &&
            !is_repeated(&merger, i))
            import_frame(&merger, i);
    }
    /* Whoever asks for another engine wants to see that engine's stacks. */
    if (!options->libunwind)
        keep_best_stacks(&merger, options->no_join);
    table_deinit(&merger.imported_frames);
    table_deinit(&merger.imported_stacks);
    vector_deinit(&merger.path);
    return true;
}
