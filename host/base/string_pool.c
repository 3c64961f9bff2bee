#include "host/base/string_pool.h"

#include <xxhash.h>

uint32_t string_pool_intern_length(struct string_pool *pool, const char *string, size_t length)
{
    length = length ? strnlen(string, length) : 0;
    if (!length)
        return 0;
    /* A string whose hash collides takes the next free key. */
    uint64_t key = XXH64(string, length, 0);
    for (uint32_t number; (number = table_get(&pool->by_hash, key)); key++) {
        const char *known = string_pool_get(pool, number);
        if (!strncmp(known, string, length) && !known[length])
            return number;
    }
    vector_push(&pool->strings, must_strndup(string, length));
    table_put(&pool->by_hash, key, pool->strings.count);
    return pool->strings.count;
}

uint32_t string_pool_intern(struct string_pool *pool, const char *string)
{
    return string ? string_pool_intern_length(pool, string, strlen(string)) : 0;
}

void string_pool_deinit(struct string_pool *pool)
{
    vector_for_each (string, &pool->strings)
        free(*string);
    vector_deinit(&pool->strings);
    table_deinit(&pool->by_hash);
}
