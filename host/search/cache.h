/*
 * The cache on disk: $XDG_CACHE_HOME/farstack, or else ~/.cache/farstack. An entry is the folder
 * KIND/KEY. Files appear in it whole or not at all, so processes can share it without locks.
 *
 * A kind is a fixed word, such as "kallsyms". A key may be any string, even one from a device.
 */
#pragma once

#include <stdbool.h>

#include "shared/base/buffer.h"
#include "shared/base/error.h"

/* Appends the blob to `out`. False if there is none of at most `limit` bytes. */
bool cache_read_blob(const char *kind, const char *key, size_t limit, struct buffer *out);
struct error *cache_write_blob(const char *kind, const char *key, const void *bytes, size_t size);

/* Paths that need not exist, which the caller frees. NULL if the user has no home. */
char *cache_root(void);
char *cache_entry_path(const char *kind, const char *key);

/* Creates or replaces the file `name` of an entry. */
struct error *cache_write_file(const char *kind, const char *key, const char *name,
                               const void *bytes, size_t size);

/* The same with a hard link to the file at `path`. False if that cannot be made. */
bool cache_link_file(const char *kind, const char *key, const char *name, const char *path);

#define CACHE_BLOB_NAME "data"

/* A download under way, which a later run can take up. */
struct cache_partial {
    int fd;
    char *path;
    bool keep; /* set by its user, if what it holds is worth keeping */
};

/* False if the cache cannot be written, or another job has that key open. Deinit it in any case. */
bool cache_partial_open(struct cache_partial *partial, const char *key);
void cache_partial_deinit(struct cache_partial *partial);

/* Records a use, so that pruning takes the entry last. */
void cache_touch(const char *entry_path);
