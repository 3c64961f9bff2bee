#include "host/lab/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#define D4 "[0-9][0-9][0-9][0-9]"
static const char name_pattern[] = D4 D4 "T" D4 "[0-9][0-9]Z-" D4 ".fstk";

static int compare_names(const void *a, const void *b)
{
    return strcmp(basename(((const struct archived *)a)->path),
                  basename(((const struct archived *)b)->path));
}

static void find_captures(struct archive *archive)
{
    FTS *walk = fts_open((char *[]){(char *)archive->root, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_level != 2)
            continue;
        fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info == FTS_F && !fnmatch(name_pattern, entry->fts_name, 0)) {
            archive->used += entry->fts_statp->st_size;
            archive_add(archive, entry->fts_path, entry->fts_statp->st_size);
        }
    }
    if (walk)
        fts_close(walk);
    vector_sort(&archive->closed, compare_names);
}

/* A new folder's own name must be on the disk too, or a power cut takes all that is in it. */
static bool make_folder(const char *path)
{
    if (mkdir(path, ACCESSPERMS))
        return errno == EEXIST;
    AUTO_FREE char *above = must_format("%s/..", path);
    AUTO_CLOSE int parent = open(above, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return parent < 0 || !fsync(parent) || errno == EINVAL;
}

struct error *archive_init(struct archive *archive)
{
    archive->lock =
        !make_folder(archive->root) ? -1 : open(archive->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (archive->lock < 0 || access(archive->root, W_OK))
        return error_remedy(error_errno(errno, "cannot use %s", archive->root),
                            "give --out a folder that you can write to");
    if (flock(archive->lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        return error_create("cannot use %s: another `farstack serve` writes there; give each its "
                            "own --out",
                            archive->root);
    find_captures(archive);
    return NULL;
}

void archive_deinit(struct archive *archive)
{
    vector_for_each (capture, &archive->closed)
        free(capture->path);
    vector_deinit(&archive->closed);
    close_at(&archive->lock);
}

struct error *archive_check_device(const char *device)
{
    return *device && *device != '.' && !strchr(device, '/')
               ? NULL
               : error_create("\"%s\" cannot name a device's folder; make its key with a --name "
                              "that does not start with a dot",
                              device);
}

struct error *archive_new_path(const struct archive *archive, const char *device, char **path)
{
    TRY(archive_check_device(device));
    AUTO_FREE char *folder = must_format("%s/%s", archive->root, device);
    if (!make_folder(folder))
        return error_errno(errno, "cannot make %s", folder);

    /* The number is the fraction of the second, so that names sort by age even after removals. */
    enum { STEP_NS = 100000 };
    for (;; free(TAKE(*path))) {
        struct timespec now;
        struct tm parts;
        char stamp[32];
        clock_gettime(CLOCK_REALTIME, &now);
        strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&now.tv_sec, &parts));
        *path = must_format("%s/%s-%04ld.fstk", folder, stamp, now.tv_nsec / STEP_NS);
        if (access(*path, F_OK))
            return NULL;
    }
}

static struct error *remove_oldest(struct archive *archive)
{
    struct archived oldest = archive->closed.items[0];
    AUTO_FREE char *path = oldest.path;
    vector_splice(&archive->closed, 0, 1, 0);
    if (!unlink(path))
        archive->on_removed(archive->context, path, oldest.size);
    else if (errno != ENOENT)
        return error_errno(errno, "cannot remove %s to keep within the quota", path);
    archive->used -= oldest.size;
    return NULL;
}

struct error *archive_reserve(struct archive *archive, uint64_t size)
{
    while (archive->quota && archive->used + size > archive->quota) {
        if (!archive->closed.count)
            return error_create("the captures under way fill the quota; raise --quota");
        TRY(remove_oldest(archive));
    }
    archive->used += size;
    return NULL;
}

void archive_release(struct archive *archive, uint64_t size)
{
    archive->used -= size;
}

void archive_add(struct archive *archive, const char *path, uint64_t size)
{
    vector_push(&archive->closed, (struct archived){must_strdup(path), size});
}
