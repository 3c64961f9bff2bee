#include "agent/system/tracefs.h"

#include <errno.h>

#include "agent/system/proc.h"
#include "shared/base/file.h"

static struct error *denied(void)
{
    struct error *error = error_create("this user may not read tracefs; run the agent as root");
    error->errnum = EACCES;
    return error;
}

/* Where tracefs is mounted; the caller frees it. An error's errnum is ENOENT or EACCES. */
static struct error *tracefs_find(const char *root, char **folder)
{
    static const char *const places[] = {"tracing", "debug/tracing"};
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        AUTO_FREE char *events = must_format("%s/sys/kernel/%s/events", root, places[i]);
        if (!access(events, R_OK)) {
            *folder = must_format("%s/sys/kernel/%s", root, places[i]);
            return NULL;
        }
        if (errno == EACCES)
            return denied();
    }
    struct error *error = error_create("tracefs is not mounted; run `mount -t tracefs tracefs "
                                       "/sys/kernel/tracing` on the device");
    error->errnum = ENOENT;
    return error;
}

static struct error *find_file(const char *root, const char *tracepoint, const char *name,
                               char **path)
{
    AUTO_FREE char *folder = NULL;
    TRY(tracefs_find(root, &folder));
    int group = strcspn(tracepoint, ":");
    *path = must_format("%s/events/%.*s/%s/%s", folder, group, tracepoint, tracepoint + group + 1,
                        name);
    return NULL;
}

struct error *tracefs_id(const char *root, const char *tracepoint, uint64_t *id)
{
    AUTO_FREE char *path = NULL;
    TRY(find_file(root, tracepoint, "id", &path));
    long long number = strpbrk(tracepoint, "/.") ? -1 : proc_read_number(path, -1);
    if (number < 0 && access(path, R_OK) && errno == EACCES)
        return denied();
    if (number < 0)
        return error_create("the kernel has no such tracepoint; see `farstack list tracepoint`");
    *id = number;
    return NULL;
}

struct error *tracefs_format(const char *root, const char *tracepoint, char **format)
{
    AUTO_FREE char *path = NULL;
    TRY(find_file(root, tracepoint, "format", &path));
    AUTO_BUFFER struct buffer text = {0};
    TRY(error_remedy(file_read(path, 64 << 10, &text), "run the agent as root"));
    *format = must_strdup(buffer_string(&text));
    return NULL;
}

struct error *tracefs_list(const char *root, string_list *names)
{
    AUTO_FREE char *folder = NULL;
    TRY(tracefs_find(root, &folder));
    AUTO_FREE char *path = must_format("%s/available_events", folder);
    AUTO_BUFFER struct buffer text = {0};
    TRY(error_remedy(file_read(path, 2 << 20, &text), "run the agent as root"));
    char *rest = buffer_string(&text);
    for (char *line; (line = strsep(&rest, "\n")) && *line;)
        vector_push(names, must_strdup(line));
    return NULL;
}
