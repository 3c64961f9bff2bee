#include "host/cli/steps/diff_sides.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>

#include "host/base/same_file.h"

void diff_sides_deinit(struct diff_sides *sides)
{
    vector_for_each (file, &sides->files) {
        free(file->path);
        selection_deinit(&file->selection);
    }
    vector_deinit(&sides->files);
}

static struct error *add_file(struct diff_sides *sides, enum diff_side side, const char *path)
{
    vector_for_each (file, &sides->files) {
        if (file->side == side && paths_are_one_file(file->path, path))
            return error_create("%s is given twice on one side, which would hide how runs vary; "
                                "name it once",
                                path);
    }
    vector_push(&sides->files, (struct diff_file){.path = must_strdup(path), .side = side});
    return NULL;
}

static int is_capture(const struct dirent *entry)
{
    return !fnmatch("*.fstk", entry->d_name, FNM_PERIOD) ||
           !fnmatch("*.data", entry->d_name, FNM_PERIOD);
}

static struct error *add_folder(struct diff_sides *sides, enum diff_side side, const char *folder)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_capture, alphasort);
    if (count < 0)
        return error_errno(errno, "cannot list %s", folder);
    if (!count)
        return error_create("cannot compare %s: it holds no *.fstk or *.data file", folder);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    struct error *error = NULL;
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = must_format("%s%s%s", folder, slash, entries[i]->d_name);
        error = error ?: add_file(sides, side, path);
        free(entries[i]);
    }
    return error;
}

static struct error *add_path(struct diff_sides *sides, enum diff_side side, const char *path)
{
    struct stat status;
    return !stat(path, &status) && S_ISDIR(status.st_mode) ? add_folder(sides, side, path)
                                                           : add_file(sides, side, path);
}

static struct error *add_pattern(struct diff_sides *sides, enum diff_side side, const char *pattern)
{
    AUTO(globfree) glob_t matches = {0};
    /* With no match the pattern stands for a file, whose absence is reported when it is loaded. */
    if (!access(pattern, F_OK) || glob(pattern, 0, NULL, &matches))
        return add_path(sides, side, pattern);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        TRY(add_path(sides, side, matches.gl_pathv[i]));
    return NULL;
}

struct error *diff_sides_add(struct diff_sides *sides, enum diff_side side, const char *operand)
{
    if (!access(operand, F_OK))
        return add_path(sides, side, operand);
    AUTO_FREE char *list = must_strdup(operand);
    for (char *rest = list; rest;) {
        const char *pattern = strsep(&rest, ",");
        if (!*pattern)
            return error_create("cannot compare '%s': it has an empty name", operand);
        TRY(add_pattern(sides, side, pattern));
    }
    return NULL;
}

/*
 * Returns the first event that passes the filter and has that name (any name if NULL), or else the
 * number of events.
 */
static uint32_t find_event(const struct profile *profile, const struct profile_filter *filter,
                           const char *name)
{
    vector_for_each (event, &profile->events) {
        if (filter_passes_event(filter, event) && (!name || !strcmp(event->name, name)))
            return event - profile->events.items;
    }
    return profile->events.count;
}

/* The name of the first event that all the files have, or NULL. Waits do not stand in for another.
 */
static const char *common_event(const struct diff_sides *sides, const struct profile_filter *filter)
{
    const char *chosen = NULL;
    const struct profile *first = &sides->files.items[0].selection.profile;
    vector_for_each (event, &first->events) {
        if (!chosen && event->has_waits &&
            event != &first->events.items[find_event(first, filter, NULL)])
            continue;
        bool common = true;
        vector_for_each (file, &sides->files) {
            const struct profile *profile = &file->selection.profile;
            common &= find_event(profile, filter, event->name) < profile->events.count;
        }
        if (common && chosen) {
            warning_emit(&stderr_warnings, "only %s is compared; choose with --event", chosen);
            break;
        }
        chosen = common ? event->name : chosen;
    }
    return chosen;
}

struct error *diff_sides_load(struct diff_sides *sides, const struct symbol_options *symbols,
                              const struct profile_filter *filter, diff_captures *out)
{
    vector_for_each (file, &sides->files) {
        struct error *error =
            selection_load(&(struct operands){&file->path, 1}, symbols, filter, &file->selection);
        if (error)
            return strstr(error->message, file->path) ? error
                                                      : error_prefix(error, "%s", file->path);
    }
    const char *event = common_event(sides, filter);
    vector_for_each (file, &sides->files) {
        const struct profile *profile = &file->selection.profile;
        vector_push(out, (struct diff_capture){.path = file->path,
                                               .profile = profile,
                                               .side = file->side,
                                               .filtered_out = file->selection.filtered_out,
                                               .event = find_event(profile, filter, event)});
    }
    return NULL;
}
