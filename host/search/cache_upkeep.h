/* Filling, listing and pruning the cache, for `farstack symbols` and for the quota. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "shared/base/error.h"
#include "shared/base/vector.h"

struct cache_additions {
    size_t added, present; /* files that were copied, and those that the cache already had */
    uint64_t added_size;
};

/*
 * Copies each program, library, module, debug file and .dwo file under `path` into the cache, and
 * adds to the counts. A damaged file costs a warning.
 */
struct error *cache_add(const char *path, const struct warning_sink *warnings,
                        struct cache_additions *counts);

struct cache_entry {
    char *kind, *key;
    char *name; /* the path that its files were first known by, or "" */
    bool has_code, has_symbols, has_dwarf;
    uint64_t size;
    uint64_t download_size; /* the part that the user did not add */
    time_t last_used;
    long last_used_ns; /* within that second */
};

typedef VECTOR(struct cache_entry) cache_entries;

/* The most recently used first. A cache that does not exist is empty. */
struct error *cache_list(cache_entries *out);
void cache_entries_deinit(cache_entries *entries);

struct cache_removals {
    size_t removed, kept;
    uint64_t removed_size, kept_size;
};

/* Removes what was not used after `cutoff`, then the least recently used down to `max_size`. */
struct error *cache_prune(time_t cutoff, uint64_t max_size, struct cache_removals *counts);

/*
 * Removes downloads, the least recently used first but never the latest, until they fit into
 * $FARSTACK_CACHE_QUOTA or else 5 GiB. What the user has added stays, and does not count.
 */
struct error *cache_enforce_quota(void);
