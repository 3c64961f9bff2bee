/* Finds the files of an identity, in the order that docs/reference/symbols.md gives. */
#pragma once

#include "host/objects/object.h"

struct object_search {
    const char *const *symbols; /* folders, searched recursively, and files */
    size_t symbol_count;
    const char *sysroot;    /* or NULL */
    const char *vmlinux;    /* or NULL */
    const char *debuginfod; /* server URLs, or NULL for $DEBUGINFOD_URLS */
    bool local; /* the device is this machine, so its paths and /usr/lib/debug are worth a look */
    bool own_files_only; /* neither the cache nor a server is asked, and `local` stays as it is */

    /* The last resort: writes the device's copy to `fd`. It may block. NULL without a device. */
    struct error *(*fetch)(void *context, const struct identity *identity, const char *path,
                           int fd);
    void *fetch_context;

    struct warning_sink warnings;
};

struct object_store;

/* Fails if a named folder or file cannot be read. What `search` points to must outlive the store.
 */
struct error *object_store_create(const struct object_search *search, struct object_store **out);
void object_store_destroy(struct object_store *store);

/* Fails if a file has changed under its object, so that what came from it may be wrong. */
struct error *object_store_check(const struct object_store *store);

static inline void object_store_destroy_at(struct object_store **store)
{
    object_store_destroy(*store);
}

/*
 * The one object of an identity; the first path that is given for it names it. Without an
 * identity, nothing can be verified, so the object has no files. This does no I/O.
 */
struct object *object_store_get(struct object_store *store, const struct identity *identity,
                                const char *path);

/* Where an imported recording was made, as far as it says. */
struct recording_origin {
    enum arch arch;
    bool may_be_here; /* it names this machine, or none */
};

/* Makes this machine's files worth a look, if its architecture allows. */
void object_store_set_origin(struct object_store *store, struct recording_origin origin);

/* What a mapping shows of its file besides the path. */
struct map_hint {
    uint64_t inode; /* or 0 */
    bool is_low;    /* it lies below 4 GiB */
};

/* The object of a path with no identity, which may then be matched unverified. This does no I/O. */
struct object *object_store_get_by_path(struct object_store *store, const char *path,
                                        const struct map_hint *hint);

/*
 * "archive!/member" for the ELF file at `offset` of an archive that is matched by path or name,
 * with `offset` changed to count from the member; or NULL. The caller frees it.
 */
char *object_store_find_member(struct object_store *store, const char *archive,
                               const struct map_hint *hint, uint64_t *offset);

/*
 * Offers a copy of an ELF image that came with the recording: the vDSO, a bundled file, JIT code.
 * An image with no identity becomes an object of its own. NULL if it is not ELF.
 */
struct object *object_store_add_image(struct object_store *store, const char *path,
                                      const void *bytes, size_t size);

/* The same for a compressed one. It warns if that cannot be unpacked. */
void object_store_add_packed_image(struct object_store *store, const char *path, const void *bytes,
                                   size_t size);

/* Always an object of its own: two images of generated code can differ only in their names. */
struct object *object_store_add_lone_image(struct object_store *store, const char *path,
                                           const void *bytes, size_t size);
