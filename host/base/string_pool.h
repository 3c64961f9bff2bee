/*
 * Interned strings, numbered densely in the order of their first use. Number 0 is "". A zeroed
 * pool is empty. A string stays at its address until the pool is released.
 */
#pragma once

#include "shared/base/table.h"
#include "shared/base/vector.h"

struct string_pool {
    VECTOR(char *) strings; /* number n is at n - 1 */
    struct table by_hash;
};

/* The string ends at `length` or at its first NUL. */
uint32_t string_pool_intern_length(struct string_pool *pool, const char *string, size_t length);

/* NULL counts as "". */
uint32_t string_pool_intern(struct string_pool *pool, const char *string);

static inline const char *string_pool_get(const struct string_pool *pool, uint32_t number)
{
    return number ? pool->strings.items[number - 1] : "";
}

/* The pool's own copy, so that equal strings have equal pointers. */
static inline const char *string_pool_keep(struct string_pool *pool, const char *string)
{
    return string_pool_get(pool, string_pool_intern(pool, string));
}

void string_pool_deinit(struct string_pool *pool);
