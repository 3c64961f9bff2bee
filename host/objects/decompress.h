/* The compressed forms of modules, debug sections and .gnu_debugdata. */
#pragma once

#include <stdbool.h>

#include "shared/buffer.h"
#include "shared/error.h"

/* Whether the bytes open with the magic number of xz, zstd or gzip. */
bool decompress_recognizes(const void *bytes, size_t size);

/* Appends the contents of an xz, zstd, gzip or zlib stream. Fails past 4 GiB. */
struct error *decompress(const void *bytes, size_t size, struct buffer *out);
