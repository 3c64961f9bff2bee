/*
 * The stored members of a zip archive, such as the libraries that are mapped straight out of an
 * APK or a HAP. Compressed and encrypted members cannot be mapped, and are passed over. ZIP64 is
 * not supported: Android's loader does not read it either.
 */
#pragma once

#include "shared/base/cursor.h"
#include "shared/base/file.h"

struct zip {
    struct file_span archive;
    struct buffer directory;
    struct cursor next;
    char *name;
    bool with_deflated; /* set by a user who wants those members too */
};

struct zip_member {
    const char *name; /* valid until the next call */
    struct file_span contents;
    uint32_t inflated_size; /* 0 for a stored member */
};

/* False if this is no zip archive. Call zip_deinit() either way. The descriptor is borrowed. */
bool zip_init(struct zip *zip, const struct file_span *archive);
void zip_deinit(struct zip *zip);

bool zip_next(struct zip *zip, struct zip_member *member);

/* Goes on to the member that holds the byte at `offset` of the archive. */
bool zip_find_offset(struct zip *zip, uint64_t offset, struct zip_member *member);
