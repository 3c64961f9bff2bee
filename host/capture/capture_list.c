#include "host/capture/capture_list.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>

#include "host/base/same_file.h"

static struct error *add_file(string_list *paths, const char *path)
{
    vector_for_each (listed, paths) {
        if (paths_are_one_file(*listed, path))
            return error_create("%s is given twice on one side, which would hide how runs vary; "
                                "name it once",
                                path);
    }
    vector_push(paths, must_strdup(path));
    return NULL;
}

static int is_capture(const struct dirent *entry)
{
    return !fnmatch("*.fstk", entry->d_name, FNM_PERIOD) ||
           !fnmatch("*.data", entry->d_name, FNM_PERIOD);
}

static struct error *add_folder(string_list *paths, const char *folder)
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
        error = error ?: add_file(paths, path);
        free(entries[i]);
    }
    return error;
}

static struct error *add_path(string_list *paths, const char *path)
{
    struct stat status;
    return !stat(path, &status) && S_ISDIR(status.st_mode) ? add_folder(paths, path)
                                                           : add_file(paths, path);
}

static struct error *add_pattern(string_list *paths, const char *pattern)
{
    AUTO(globfree) glob_t matches = {0};
    /* With no match the pattern stands for a file, whose absence is reported when it is loaded. */
    if (!access(pattern, F_OK) || glob(pattern, 0, NULL, &matches))
        return add_path(paths, pattern);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        TRY(add_path(paths, matches.gl_pathv[i]));
    return NULL;
}

struct error *capture_list_add(string_list *paths, const char *operand)
{
    if (!access(operand, F_OK))
        return add_path(paths, operand);
    AUTO_FREE char *list = must_strdup(operand);
    for (char *rest = list; rest;) {
        const char *pattern = strsep(&rest, ",");
        if (!*pattern)
            return error_create("cannot compare '%s': it has an empty name", operand);
        TRY(add_pattern(paths, pattern));
    }
    return NULL;
}
