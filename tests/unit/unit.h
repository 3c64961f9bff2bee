/* cmocka, with the headers that it needs and checks for struct error. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "shared/base/error.h"

#ifdef __clang_analyzer__
/* A failed cmocka assertion does not return, which the analyzer cannot see. */
#undef assert_non_null
#undef assert_true
#define assert_non_null(pointer) ((pointer) ? (void)0 : abort())
#define assert_true(condition) ((condition) ? (void)0 : abort())
#endif

/* Defines a test: a function that cmocka_unit_test() takes. */
#define TEST(name) static void name(void **state __attribute__((unused)))

static inline void assert_ok(struct error *error)
{
    if (error) {
        fail_msg("unexpected error: %s", error->message);
        abort();
    }
}

/* Consumes the error, whose message must contain `part`. */
static inline void assert_error(struct error *error, const char *part)
{
    assert_non_null(error);
    if (!strstr(error->message, part))
        fail_msg("\"%s\" lacks \"%s\"", error->message, part);
    error_destroy(error);
}

/* splitmix64, for seeded inputs. */
static inline uint64_t next_random(uint64_t *seed)
{
    uint64_t z = (*seed += 0x9e3779b97f4a7c15ULL);
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
    return z ^ (z >> 31);
}
