/* Dense numbers for keys, in the order in which they first appear. */
#pragma once

#include "shared/base/table.h"

/* A new key gets the number of keys before it. The table must serve nothing else. */
static inline uint32_t number_of(struct table *table, uint64_t key)
{
    uint64_t known = table_get(table, key);
    if (!known)
        table_put(table, key, known = table->count + 1);
    return known - 1;
}

static inline uint32_t number_of_pair(struct table *table, uint32_t first, uint32_t second)
{
    return number_of(table, (uint64_t)first << 32 | second);
}
