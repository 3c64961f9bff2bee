/*
 * The reduced CFI rows of one file. libdw takes a microsecond to find a row, and most rows cover
 * many of the addresses that are sampled. A zeroed cache is empty.
 */
#pragma once

#include "host/unwind/rule.h"
#include "shared/table.h"
#include "shared/vector.h"

struct cached_row {
    uint64_t start, end;
    const struct rule *rule;
    uint32_t next; /* 1 + the index of another row in the same stretch of code, or 0 */
};

struct row_cache {
    struct table by_stretch;
    VECTOR(struct cached_row) rows;
};

void row_cache_deinit(struct row_cache *cache);

/* Or NULL. */
const struct rule *row_cache_find(const struct row_cache *cache, uint64_t address);

/* The rule is borrowed. */
void row_cache_add(struct row_cache *cache, uint64_t start, uint64_t end, const struct rule *rule);
