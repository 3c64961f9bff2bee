/* The compressed forms of modules, debug sections and .gnu_debugdata. */
#pragma once

#include <stdbool.h>

#include "shared/base/buffer.h"
#include "shared/base/error.h"

/* Whether the bytes open with the magic number of xz, zstd or gzip. */
bool decompress_recognizes(const void *bytes, size_t size);

/*
 * Appends the contents of an xz, zstd, gzip or zlib stream. Fails past the limit. It is fastest if
 * `out` has the room already.
 */
struct error *decompress(const void *bytes, size_t size, struct buffer *out);

/* How far that many bytes may grow: 256-fold, but always to 128 MiB and never past 4 GiB. */
uint64_t decompress_limit(uint64_t size);
struct error *decompress_refusal(uint64_t size);
