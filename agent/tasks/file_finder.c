#include "agent/tasks/file_finder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "agent/system/proc.h"
#include "shared/base/clock.h"
#include "shared/binary/elf_probe.h"
#include "shared/model/openharmony.h"

int file_finder_open_path(const char *path, struct stat *status)
{
    /* Opening a device can have side effects. */
    if (stat(path, status) || !S_ISREG(status->st_mode))
        return -1;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd >= 0 && !fstat(fd, status) && S_ISREG(status->st_mode) ? take_fd(&fd) : -1;
}

/* A file that was rewritten in place, or whose inode number was used again, is another file. */
static bool written_since(const struct stat *status, uint64_t time)
{
    uint64_t now = clock_read(CLOCK_REALTIME), age = clock_now() - time;
    uint64_t written = status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;
    /* A time in the future only means that the device's clock was never set. */
    return time && written <= now && now - written < age;
}

static int open_if_mapped(char *path, const struct event *mapping, struct stat *status)
{
    AUTO_FREE char *owned = path;
    const struct map_event *map = &mapping->map;
    AUTO_CLOSE int fd = owned ? file_finder_open_path(owned, status) : -1;
    if (fd < 0)
        return -1;
    if (map->identity.kind) {
        struct identity found = elf_probe_build_id(&(struct file_span){fd, 0, status->st_size});
        return identity_equal(&found, &map->identity) ? take_fd(&fd) : -1;
    }
    /*
     * The device number is not compared, because stat(2) gives another one on overlayfs and btrfs.
     */
    return status->st_ino == map->inode && !written_since(status, mapping->time) ? take_fd(&fd)
                                                                                 : -1;
}

static int open_among_descriptors(const struct event *mapping, struct stat *status)
{
    AUTO_FREE char *folder = must_format("/proc/%u/fd", mapping->pid);
    AUTO_VECTOR id_list numbers = {0};
    proc_list_numbers(folder, "", &numbers);
    size_t length = strlen(mapping->map.path);
    AUTO_FREE char *target = must_malloc(length + 1);
    vector_for_each (number, &numbers) {
        AUTO_FREE char *path = must_format("%s/%u", folder, *number);
        if (readlink(path, target, length + 1) != (ssize_t)length ||
            memcmp(target, mapping->map.path, length) != 0)
            continue;
        int fd = open_if_mapped(TAKE(path), mapping, status);
        if (fd >= 0)
            return fd;
    }
    return -1;
}

char *file_finder_plain_path(const struct map_event *map)
{
    static const char suffix[] = " (deleted)";
    size_t length = strlen(map->path), suffix_length = sizeof(suffix) - 1;
    if (length > suffix_length && !strcmp(map->path + length - suffix_length, suffix))
        length -= suffix_length;
    return must_strndup(map->path, length);
}

char *file_finder_bundle_path(uint32_t pid, const char *path)
{
    AUTO_FREE char *name = file_read_line("/proc/%u/cmdline", pid);
    return name ? openharmony_bundle_path(path, name) : NULL;
}

int file_finder_open(const struct event *mapping, struct stat *status)
{
    const struct map_event *map = &mapping->map;
    uint32_t pid = mapping->pid;
    int fd = open_if_mapped(must_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, map->start,
                                        map->start + map->size),
                            mapping, status);
    if (fd < 0)
        fd = open_if_mapped(must_format("/proc/%u/root%s", pid, map->path), mapping, status);
    if (fd < 0)
        fd = open_if_mapped(must_strdup(map->path), mapping, status);
    if (fd < 0)
        fd = open_if_mapped(file_finder_bundle_path(pid, map->path), mapping, status);
    if (fd < 0)
        fd = open_if_mapped(must_format("/proc/%u/exe", pid), mapping, status);
    return fd >= 0 ? fd : open_among_descriptors(mapping, status);
}

int file_finder_copy_image(const struct event *mapping)
{
    enum { IMAGE_MAX_SIZE = 256 << 10 };
    const struct map_event *map = &mapping->map;
    if (map->size > IMAGE_MAX_SIZE)
        return -1;
    /* Tasks of one word size share a vDSO, so read the agent's own, which outlives the task. */
    bool like_ours = (map->start > UINT32_MAX) == (sizeof(void *) == 8);
    uint64_t own = like_ours ? getauxval(AT_SYSINFO_EHDR) : 0;
    AUTO_FREE char *path =
        own ? must_strdup("/proc/self/mem") : must_format("/proc/%u/mem", mapping->pid);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int copy = memfd_create("image", MFD_CLOEXEC);
    AUTO_FREE void *bytes = must_malloc(map->size);
    if (!file_read_at(memory, own ? own : map->start, bytes, map->size) ||
        !file_write_all(copy, bytes, map->size))
        return -1;
    return take_fd(&copy);
}
