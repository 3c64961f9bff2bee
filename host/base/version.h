/* The error for a file from a later release. See docs/reference/compatibility.md. */
#pragma once

#include <stdint.h>

#include "shared/base/error.h"

/*
 * Makes the error "`subject` has `kind` version `found`...". `release` is the release that can read
 * it, or "" if that is not known. The errnum is EPROTONOSUPPORT.
 */
struct error *version_refusal(const char *subject, const char *kind, uint64_t found, unsigned known,
                              const char *release);
