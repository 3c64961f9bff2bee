#include "host/search/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "host/base/draft.h"
#include "shared/base/file.h"

/* An attempt fails if another process prunes the entry at that moment. */
enum { KEY_MAX_LENGTH = 128, MAX_ATTEMPTS = 100 };

#define WRITE_REMEDY "set XDG_CACHE_HOME to a writable folder"

char *cache_root(void)
{
    /* The XDG specification says to ignore a relative path. */
    const char *base = getenv("XDG_CACHE_HOME");
    if (base && base[0] == '/')
        return must_format("%s/farstack", base);
    const char *home = getenv("HOME");
    return home && home[0] ? must_format("%s/.cache/farstack", home) : NULL;
}

static bool is_plain_name(const char *key)
{
    size_t length = strspn(key, "0123456789abcdefghijklmnopqrstuvwxyz-_");
    return length && length <= KEY_MAX_LENGTH && !key[length];
}

char *cache_entry_path(const char *kind, const char *key)
{
    AUTO_FREE char *root = cache_root();
    if (!root)
        return NULL;
    if (is_plain_name(key))
        return must_format("%s/%s/%s", root, kind, key);
    XXH128_hash_t hash = XXH3_128bits(key, strlen(key));
    return must_format("%s/%s/=%016" PRIx64 "%016" PRIx64, root, kind, hash.high64, hash.low64);
}

void cache_touch(const char *entry_path)
{
    utimensat(AT_FDCWD, entry_path, NULL, 0);
}

/* Private, because the cache holds a device's programs and its kernel's addresses. */
static bool make_folders(const char *path)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *prefix = must_strndup(path, end - path);
        if (mkdir(prefix, 0700) != 0 && errno != EEXIST)
            return false;
    }
    return true;
}

/* 0 or an errno. */
static int replace_file(const char *folder, const char *name, const void *bytes, size_t size)
{
    AUTO_FREE char *path = must_format("%s/%s", folder, name);
    AUTO(draft_deinit) struct draft draft = DRAFT_NONE;
    if (!make_folders(folder) || !draft_open(&draft, path, 0600) ||
        !file_write_all(draft.fd, bytes, size))
        return errno;
    /* Another process may have pruned the entry, which looked empty while the draft had no name. */
    return make_folders(folder) && draft_publish(&draft, path) ? 0 : errno;
}

struct error *cache_write_file(const char *kind, const char *key, const char *name,
                               const void *bytes, size_t size)
{
    AUTO_FREE char *folder = cache_entry_path(kind, key);
    if (!folder)
        return error_create("cannot write to the cache: HOME is not set; " WRITE_REMEDY);
    int failure = ENOENT;
    for (int attempt = 0; failure == ENOENT && attempt < MAX_ATTEMPTS; attempt++)
        failure = replace_file(folder, name, bytes, size);
    if (!failure)
        return NULL;
    rmdir(folder);
    return error_remedy(
        error_errno(failure, "cannot write to the cache at %s", folder), "%s" WRITE_REMEDY,
        file_is_full(failure) ? "make room with `farstack symbols prune`, or " : "");
}

bool cache_link_file(const char *kind, const char *key, const char *name, const char *path)
{
    AUTO_FREE char *folder = cache_entry_path(kind, key);
    AUTO_FREE char *target = must_format("%s/%s", folder ?: "", name);
    /* A file that is there already has just been found wanting. */
    return folder && make_folders(folder) &&
           (!strcmp(path, target) || ((!unlink(target) || errno == ENOENT) && !link(path, target)));
}

bool cache_partial_open(struct cache_partial *partial, const char *key)
{
    *partial = (struct cache_partial){.fd = -1};
    AUTO_FREE char *folder = cache_entry_path("partial", key);
    if (!folder || !make_folders(folder))
        return false;
    AUTO_FREE char *path = must_format("%s/" CACHE_BLOB_NAME, folder);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct stat opened, named;
    /* Whoever held the lock may have finished, and linked the file into an entry. */
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) || fstat(fd, &opened) || stat(path, &named) ||
        !file_is_same(&opened, &named))
        return false;
    if (opened.st_nlink > 1) {
        unlink(path);
        return false;
    }
    *partial = (struct cache_partial){.fd = take_fd(&fd), .path = TAKE(path)};
    return true;
}

void cache_partial_deinit(struct cache_partial *partial)
{
    if (partial->path && (!partial->keep || lseek(partial->fd, 0, SEEK_END) <= 0)) {
        unlink(partial->path);
        *strrchr(partial->path, '/') = 0;
        rmdir(partial->path);
    }
    close_at(&partial->fd);
    free(TAKE(partial->path));
}

struct error *cache_write_blob(const char *kind, const char *key, const void *bytes, size_t size)
{
    return cache_write_file(kind, key, CACHE_BLOB_NAME, bytes, size);
}

bool cache_read_blob(const char *kind, const char *key, size_t limit, struct buffer *out)
{
    AUTO_FREE char *folder = cache_entry_path(kind, key);
    if (!folder)
        return false;
    AUTO_FREE char *path = must_format("%s/" CACHE_BLOB_NAME, folder);
    size_t size_before = out->size;
    AUTO_ERROR struct error *error = file_read(path, limit, out);
    if (error)
        out->size = size_before;
    else
        cache_touch(folder);
    return !error;
}
