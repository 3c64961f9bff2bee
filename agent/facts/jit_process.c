#include "agent/facts/jit_process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "agent/facts/jit_watch.h"
#include "shared/base/clock.h"
#include "shared/base/file.h"

enum { MAX_STATUS_SIZE = 1 << 20, START_TIME_FIELD = 22 };

static uint64_t to_monotonic(clockid_t clock, uint64_t time)
{
    int64_t converted = time - clock_read(clock) + clock_now();
    return converted > 0 ? converted : 0;
}

uint64_t written_by(const struct stat *status)
{
    /* Some file systems keep only whole or even seconds. */
    uint64_t slack = status->st_mtim.tv_nsec ? FILE_TIME_SLACK : 2 * NS_PER_SECOND;
    return to_monotonic(CLOCK_REALTIME,
                        status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec + slack);
}

static bool read_start(uint32_t pid, uint64_t *start)
{
    AUTO_FREE char *line = file_read_line("/proc/%u/stat", pid);
    const char *field = line ? strrchr(line, ')') : NULL;
    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    if (field) {
        uint64_t tick = NS_PER_SECOND / sysconf(_SC_CLK_TCK);
        *start = to_monotonic(CLOCK_BOOTTIME, strtoull(field, NULL, 10) * tick);
    }
    return field;
}

bool jit_process_identify(struct jit_process *process)
{
    AUTO_FREE char *path = must_format("/proc/%u/status", process->pid);
    AUTO_BUFFER struct buffer status = {0};
    error_destroy(file_read(path, MAX_STATUS_SIZE, &status));
    char *uids = strstr(buffer_string(&status), "\nUid:");
    if (!uids)
        return false;
    process->real_uid = strtoul(uids + strlen("\nUid:"), &uids, 10);
    process->effective_uid = strtoul(uids, NULL, 10);
    char *pids = strstr(uids, "\nNSpid:");
    for (pids = pids ? pids + strlen("\nNSpid:") : NULL; pids && *pids == '\t';)
        process->own_pid = strtoul(pids + 1, &pids, 10);
    uint64_t start;
    if (!process->seen_alive && read_start(process->pid, &start))
        process->started = start;
    process->seen_alive = true;
    return true;
}

void jit_process_trouble(struct jit_process *process, const char *format, ...)
{
    size_t i = 0;
    while (i < JIT_MAX_TROUBLES && process->troubles[i] && process->troubles[i] != format)
        i++;
    if (i == JIT_MAX_TROUBLES || process->troubles[i])
        return;
    process->troubles[i] = format;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = must_vformat(format, arguments);
    va_end(arguments);
    jit_trouble_fact_emit(process->id, text, &process->shared->sink);
}

bool jit_process_spend(struct jit_process *process, uint64_t bytes)
{
    if (bytes <= process->shared->bytes_left) {
        process->shared->bytes_left -= bytes;
        process->bytes_spent += bytes;
        return true;
    }
    process->bytes_spent += process->shared->bytes_left;
    process->shared->bytes_left = 0;
    jit_process_trouble(process,
                        "the running processes have announced over 256 MiB of names; record "
                        "fewer processes, or for less time");
    return false;
}

bool jit_process_may_keep_descriptor(struct jit_process *process)
{
    if (process->shared->descriptors_left) {
        process->shared->descriptors_left--;
        return true;
    }
    jit_process_trouble(process, "the agent is following as many JIT files as it can; record "
                                 "fewer processes");
    return false;
}

void jit_process_close(struct jit_process *process, int *kept)
{
    process->shared->descriptors_left += *kept >= 0;
    close_at(kept);
}

/* Opening a device or a pipe can have side effects, so check the type before and after opening. */
static int open_regular(int folder, const char *name, bool follow, struct stat *status)
{
    if (fstatat(folder, name, status, follow ? 0 : AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    errno = EINVAL;
    if (!S_ISREG(status->st_mode))
        return -1;
    AUTO_CLOSE int fd = openat(
        folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | (follow ? 0 : O_NOFOLLOW));
    return fd >= 0 && !fstat(fd, status) && S_ISREG(status->st_mode) ? take_fd(&fd) : -1;
}

static bool may_own(const struct jit_process *process, uid_t owner)
{
    return !owner || owner == process->real_uid || owner == process->effective_uid;
}

int jit_process_open(struct jit_process *process, int folder, const char *name)
{
    struct stat status;
    AUTO_CLOSE int fd = open_regular(folder, name, false, &status);
    if (fd < 0) {
        if (errno == EINVAL)
            jit_process_trouble(process, "%s is not a regular file; remove it", name);
        else if (errno != ENOENT)
            jit_process_trouble(process, "cannot read %s: %m; run the agent as root", name);
        return -1;
    }
    /* It may have changed its user since it was last looked at. */
    if (may_own(process, status.st_uid) ||
        (jit_process_identify(process) && may_own(process, status.st_uid)))
        return take_fd(&fd);
    jit_process_trouble(process, "%s belongs to user %u, not to the process's; remove it", name,
                        status.st_uid);
    return -1;
}

int jit_process_open_mapped(struct jit_process *process, const struct jit_mapping *mapping)
{
    struct stat status;
    AUTO_FREE char *exact = must_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, process->pid,
                                        mapping->start, mapping->start + mapping->size);
    int fd = open_regular(AT_FDCWD, exact, true, &status);
    if (fd >= 0)
        return fd;
    AUTO_FREE char *by_path = must_format("/proc/%u/root%s", process->pid, mapping->path);
    return open_regular(AT_FDCWD, by_path, false, &status);
}
