#include "host/base/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "shared/base/alloc.h"

enum { OPEN_FLAGS = O_RDWR | O_APPEND | O_CLOEXEC };

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 - path : 0;
}

static char *path_of_descriptor(int fd)
{
    return must_format("/proc/self/fd/%d", fd);
}

/* Links the open file under a free name beside `path`, or creates one there. */
static bool take_temporary_name(struct draft *draft, const char *path, mode_t mode)
{
    AUTO_FREE char *nameless = draft->fd < 0 ? NULL : path_of_descriptor(draft->fd);
    for (unsigned attempt = 0;; attempt++) {
        AUTO_FREE char *name =
            must_format("%.*s.farstack-%d-%u", folder_length(path), path, getpid(), attempt);
        if (nameless ? !linkat(AT_FDCWD, nameless, AT_FDCWD, name, AT_SYMLINK_FOLLOW)
                     : (draft->fd = open(name, OPEN_FLAGS | O_CREAT | O_EXCL, mode)) >= 0) {
            draft->temporary = TAKE(name);
            return true;
        }
        if (errno != EEXIST)
            return false;
    }
}

bool draft_open(struct draft *draft, const char *path, mode_t mode)
{
    *draft = DRAFT_NONE;
    /* Detect an unusable name now, and not when the file is complete. */
    if ((access(path, F_OK) && errno == ENAMETOOLONG) || !*path)
        return false;
    AUTO_FREE char *folder = must_format("%.*s.", folder_length(path), path);
    draft->fd = open(folder, OPEN_FLAGS | O_TMPFILE, mode);
    AUTO_FREE char *nameless = path_of_descriptor(draft->fd);
    if (!access(nameless, F_OK))
        return true;
    close_at(&draft->fd);
    return take_temporary_name(draft, path, mode);
}

static bool publish(struct draft *draft, const char *path, unsigned flags)
{
    /* A network file system may report a failed write only when a descriptor is closed. */
    int copy = fcntl(draft->fd, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && close(copy))
        return false;
    if ((!draft->temporary && !take_temporary_name(draft, path, 0)) ||
        renameat2(AT_FDCWD, draft->temporary, AT_FDCWD, path, flags))
        return false;
    free(TAKE(draft->temporary));
    return true;
}

bool draft_publish(struct draft *draft, const char *path)
{
    return publish(draft, path, 0);
}

bool draft_publish_new(struct draft *draft, const char *path)
{
    return publish(draft, path, RENAME_NOREPLACE);
}

int draft_open_folder(const char *path)
{
    AUTO_FREE char *folder = must_format("%.*s.", folder_length(path), path);
    return open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void draft_deinit(struct draft *draft)
{
    if (draft->temporary)
        unlink(draft->temporary);
    free(TAKE(draft->temporary));
    close_at(&draft->fd);
}
