/* What the small programs of the tests and benchmarks share. */
#pragma once

#include <errno.h>
#include <stdio.h>

#include "shared/base/error.h"

static inline void tool_check(struct error *error)
{
    if (error) {
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, error->message);
        exit(2);
    }
}
