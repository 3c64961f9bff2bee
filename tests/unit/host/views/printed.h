/* Catches what a view prints. */
#pragma once

#include <stdio.h>

#include "tests/unit/host/profile/builder.h"
#include "tests/unit/unit.h"

/* Runs `statement` with a stream called `out`, and yields its text, which the caller frees. */
#define PRINTED(statement)                                                                         \
    ({                                                                                             \
        char *text_;                                                                               \
        size_t size_;                                                                              \
        FILE *out = open_memstream(&text_, &size_);                                                \
        statement;                                                                                 \
        fclose(out);                                                                               \
        text_;                                                                                     \
    })

static inline void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("this lacks \"%s\":\n%s", part, text);
}

/* Frees `text`. */
static inline void assert_printed(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}
