/*
 * A folder of captures, ROOT/DEVICE/TIME-NUMBER.fstk, kept within a quota by removing the oldest.
 * Files with other names are neither counted nor touched. One thread.
 */
#pragma once

#include <stdint.h>

#include "shared/base/error.h"
#include "shared/base/vector.h"

struct archive {
    /* Set by the caller. */
    const char *root;
    uint64_t quota; /* bytes, or 0 for no limit */
    void (*on_removed)(void *context, const char *path, uint64_t size);
    void *context;

    int lock;
    uint64_t used;
    VECTOR(struct archived {
        char *path;
        uint64_t size;
    }) closed; /* oldest first */
};

/* Creates and locks the folder. Call archive_deinit() whether or not this succeeds. */
struct error *archive_init(struct archive *archive);
void archive_deinit(struct archive *archive);

/* Whether a name can be a device's folder. */
struct error *archive_check_device(const char *device);

/* An unused name, later than the device's others. The caller frees it. */
struct error *archive_new_path(const struct archive *archive, const char *device, char **path);

/* To be called before each write. It fails if only open captures are left, and they do not fit. */
struct error *archive_reserve(struct archive *archive, uint64_t size);

/* Gives back what was reserved, and is not on the disk. */
void archive_release(struct archive *archive, uint64_t size);

/* Reports that the capture is complete, so that the quota may remove it later. */
void archive_add(struct archive *archive, const char *path, uint64_t size);
