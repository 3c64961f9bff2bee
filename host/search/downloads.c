#include "host/search/downloads.h"

#include <errno.h>
#include <sys/sendfile.h>

#include "host/base/draft.h"
#include "host/search/cache.h"
#include "host/search/cache_upkeep.h"
#include "host/search/cached_files.h"
#include "host/search/candidate.h"

static void warn_of_cache(struct file_set *set, struct error *failure)
{
    AUTO_ERROR struct error *error = failure;
    if (error)
        search_scope_warn(set->scope, "the cache", "%s", error->message);
}

/* `path` is where the file lies now, or NULL. False if the file was refused. */
static bool offer(struct file_set *set, const char *place, int fd, const char *path,
                  struct cached_source source)
{
    struct parsed_file *parsed = candidate_judge_download(set, place, fd);
    if (!parsed)
        return false;
    if (!parsed->file->lost_sections)
        warn_of_cache(
            set, cached_files_put_download(&set->identity, source, set->path, parsed->file, path)
                     ?: cache_enforce_quota());
    candidate_accept(set, place, parsed);
    return true;
}

void downloads_try_servers(struct file_set *set, enum debuginfod_file file)
{
    struct debuginfod *servers = set->scope->pool->servers;
    if (!debuginfod_is_set(servers))
        return;
    AUTO(debuginfod_download_deinit) struct debuginfod_download download;
    AUTO_ERROR struct error *error = debuginfod_download(servers, file, &set->identity, &download);
    if (error)
        file_set_log(set, download.place, "not reached: %s", error->message);
    else if (download.fd < 0)
        file_set_log(set, download.place, "not found");
    else
        offer(set, download.place, download.fd, download.path, CACHED_FROM_SERVER);
}

static struct error *fetch_into(struct file_set *set, int fd)
{
    const struct object_search *search = &set->scope->search;
    return search->fetch(search->fetch_context, &set->identity, set->path, fd);
}

static void copy_whole(const struct file_span *from, int to)
{
    for (off_t at = 0; sendfile(to, from->fd, &at, from->size - at) > 0;)
        continue;
}

static bool has_same_bytes(const struct file_span *span, int fd)
{
    enum { STEP = 1 << 16 };
    AUTO_FREE uint8_t *ours = must_malloc(STEP), *theirs = must_malloc(STEP);
    if (span->fd < 0 || lseek(fd, 0, SEEK_END) != (off_t)span->size)
        return false;
    for (uint64_t at = 0; at < span->size; at += STEP) {
        size_t size = span->size - at < STEP ? span->size - at : STEP;
        if (!file_span_read(span, at, ours, size) || !file_read_at(fd, at, theirs, size) ||
            memcmp(ours, theirs, size) != 0)
            return false;
    }
    return true;
}

static struct error *fetch_into_cache(struct file_set *set, struct cache_partial *partial,
                                      struct cached_source source)
{
    AUTO_FREE char *other_path = cached_files_find_from_any_device(&set->identity);
    struct file_span other = {.fd = -1};
    if (other_path)
        error_destroy(elf_file_open_span(other_path, &other));
    AUTO_CLOSE int other_fd = other.fd;
    if (other_fd >= 0 && !ftruncate(partial->fd, 0))
        copy_whole(&other, partial->fd);

    struct error *error = fetch_into(set, partial->fd);
    partial->keep = error && error->errnum == ENOTCONN && other_fd < 0;
    TRY(error);
    /* One inode serves both devices, so it takes room once and is parsed once. */
    bool is_vouched = has_same_bytes(&other, partial->fd);
    set->has_device_copy = is_vouched
                               ? offer(set, other_path, other_fd, other_path, source)
                               : offer(set, PLACE_DEVICE, partial->fd, partial->path, source);
    return NULL;
}

/* /tmp is often in memory. */
static struct error *fetch_beside_cache(struct file_set *set, struct cached_source source)
{
    const char *folder = file_temporary_folder("/var/tmp");
    AUTO_FREE char *path = must_format("%s/farstack-fetch", folder);
    AUTO(draft_deinit) struct draft draft;
    if (!draft_open(&draft, path, 0600))
        return error_remedy(error_errno(errno, "cannot write to %s", folder), "check TMPDIR");
    TRY(fetch_into(set, draft.fd));
    set->has_device_copy = offer(set, PLACE_DEVICE, draft.fd, NULL, source);
    return NULL;
}

void downloads_try_device(struct file_set *set)
{
    struct cached_source source = cached_source_of_device(set->scope->search.device ?: "");
    AUTO_FREE char *key = cached_files_partial_key(&set->identity, source);
    AUTO(cache_partial_deinit) struct cache_partial partial;
    bool in_cache = cache_partial_open(&partial, key);
    AUTO_ERROR struct error *error = in_cache ? fetch_into_cache(set, &partial, source) : NULL;
    if (!in_cache || (error && file_is_full(error->errnum))) {
        cache_partial_deinit(&partial);
        error_destroy(error);
        error = fetch_beside_cache(set, source);
    }
    if (error)
        file_set_log(set, PLACE_DEVICE, "not fetched: %s", error->message);
}
