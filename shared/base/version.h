/* Refusing what a later release has written or said. See docs/reference/compatibility.md. */
#pragma once

#include <stdint.h>

#include "shared/base/error.h"

/*
 * "`subject` has `kind` version `found`...", with the `release` that it takes, or "" if that is not
 * known. The errnum is EPROTONOSUPPORT.
 */
struct error *version_refusal(const char *subject, const char *kind, uint64_t found, unsigned known,
                              const char *release);
