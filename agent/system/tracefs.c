#include "agent/system/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>

#include "shared/base/file.h"

static struct error *denied(void)
{
    struct error *error = error_create("this user may not read tracefs; run the agent as root");
    error->errnum = EACCES;
    return error;
}

static struct error *no_such_tracepoint(void)
{
    return error_create("the kernel has no such tracepoint; see `farstack list tracepoint`");
}

/* Only this thread enters the new namespace. The mount outlives it for as long as `*fd` is open. */
static void *mount_privately(void *fd)
{
    static const char place[] = "/sys/kernel/tracing";
    if (!unshare(CLONE_NEWNS) && !mount(NULL, "/sys", NULL, MS_REC | MS_PRIVATE, NULL) &&
        !mount("tracefs", place, "tracefs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL))
        *(int *)fd = open(place, O_PATH | O_CLOEXEC);
    return NULL;
}

/* An error's errnum is ENOENT or EACCES. */
static struct error *open_tracefs(const char *root, int *fd)
{
    static const char *const places[] = {"tracing", "debug/tracing"};
    bool is_denied = false;
    for (size_t i = 0; i < ARRAY_SIZE(places) && !is_denied; i++) {
        AUTO_FREE char *folder = must_format("%s/sys/kernel/%s", root, places[i]);
        AUTO_FREE char *events = must_format("%s/events", folder);
        if (!access(events, R_OK) && (*fd = open(folder, O_PATH | O_CLOEXEC)) >= 0)
            return NULL;
        is_denied = errno == EACCES;
    }
    pthread_t mounter;
    *fd = -1;
    if (!*root && !pthread_create(&mounter, NULL, mount_privately, fd))
        pthread_join(mounter, NULL);
    if (*fd >= 0)
        return NULL;
    if (is_denied)
        return denied();
    struct error *error = error_create("tracefs is not mounted; run `mount -t tracefs tracefs "
                                       "/sys/kernel/tracing` on the device");
    error->errnum = ENOENT;
    return error;
}

/* The errnum is EACCES for a file that is closed to this user, and 0 for one that is not there. */
static struct error *read_file(const char *root, const char *name, size_t limit, struct buffer *out)
{
    AUTO_CLOSE int folder = -1;
    TRY(open_tracefs(root, &folder));
    AUTO_FREE char *path = must_format("/proc/self/fd/%d/%s", folder, name);
    AUTO_ERROR struct error *error = file_read(path, limit, out);
    if (!error)
        return NULL;
    if (error->errnum == EACCES)
        return denied();
    if (error->errnum == ENOENT || error->errnum == ENOTDIR)
        return no_such_tracepoint();
    return TAKE(error);
}

static struct error *read_tracepoint(const char *root, const char *tracepoint, const char *file,
                                     struct buffer *out)
{
    if (strpbrk(tracepoint, "/."))
        return no_such_tracepoint();
    int group = strcspn(tracepoint, ":");
    AUTO_FREE char *name =
        must_format("events/%.*s/%s/%s", group, tracepoint, tracepoint + group + 1, file);
    return read_file(root, name, 64 << 10, out);
}

struct error *tracefs_id(const char *root, const char *tracepoint, uint64_t *id)
{
    AUTO_BUFFER struct buffer text = {0};
    TRY(read_tracepoint(root, tracepoint, "id", &text));
    *id = strtoull(buffer_string(&text), NULL, 10);
    return NULL;
}

struct error *tracefs_format(const char *root, const char *tracepoint, char **format)
{
    AUTO_BUFFER struct buffer text = {0};
    TRY(read_tracepoint(root, tracepoint, "format", &text));
    *format = must_strdup(buffer_string(&text));
    return NULL;
}

bool tracefs_is_dynamic(const char *root, const char *tracepoint)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_ERROR struct error *error = read_file(root, "dynamic_events", 2 << 20, &text);
    int group = strcspn(tracepoint, ":");
    /* A line is "p:GROUP/NAME DEFINITION". */
    AUTO_FREE char *name = must_format(":%.*s/%s", group, tracepoint, tracepoint + group + 1);
    return !error && strstr(buffer_string(&text), name);
}

struct error *tracefs_list(const char *root, string_list *names)
{
    AUTO_BUFFER struct buffer text = {0};
    TRY(read_file(root, "available_events", 2 << 20, &text));
    char *rest = buffer_string(&text);
    for (char *line; (line = strsep(&rest, "\n")) && *line;)
        vector_push(names, must_strdup(line));
    return NULL;
}
