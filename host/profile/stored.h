/* A profile as bytes, in the form that docs/internals/formats.md defines. */
#pragma once

#include "host/profile/profile.h"
#include "shared/base/buffer.h"
#include "shared/base/error.h"

/* Appends the stored form. Equal profiles give equal bytes. 0 threads means any number. */
struct error *profile_encode(const struct profile *profile, size_t threads, struct buffer *out);

/*
 * Overwrites `out`, which does not point into `bytes` afterwards. Nothing in the input is trusted:
 * on success every index is in range and every stack ends. On failure `out` is zeroed.
 */
struct error *profile_decode(const void *bytes, size_t size, struct profile *out);
