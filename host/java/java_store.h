/*
 * The bytecode of one job, and the mapping files that undo its obfuscation. Files are searched for
 * on first use. One thread at a time may use a store.
 */
#pragma once

#include "host/java/dex.h"
#include "host/java/proguard.h"
#include "host/search/file_set.h"

struct java_store;

/* A dex file, a vdex file, or an archive with dex files stored in it. The store owns it. */
struct bytecode {
    struct file_set search; /* for its identity, its path and its lookups */
    struct java_store *store;
    bool is_sought;
    struct buffer bytes;
    struct dex_index index;
};

/* Borrows the scope. Fails if the mapping that the user has named cannot be read. */
struct error *java_store_create(struct search_scope *scope, struct java_store **out);
void java_store_destroy(struct java_store *store);

/* Without an identity, it is matched by its path, unverified. This does no I/O. */
struct bytecode *java_store_get(struct java_store *store, const struct identity *identity,
                                const char *path, const struct map_hint *hint);

/* NULL if no file of it can be had. */
const struct dex_index *bytecode_index(struct bytecode *bytecode);

/* If the user has named a mapping, says that it is of no use without this bytecode. */
void java_store_warn_of_unused_mapping(struct java_store *store, const char *path);

/* False if the user has named none, and none under --symbols has an ID. */
bool java_store_may_have_mappings(struct java_store *store);

/*
 * The mapping for code that R8 has marked with that ID, or for unmarked code if `id` is NULL. NULL
 * if there is none. A mapping with another ID is never given, and if the user has named it, there
 * is a warning about `subject`, unless that is NULL.
 */
struct proguard *java_store_mapping(struct java_store *store, const char *id, const char *subject);
