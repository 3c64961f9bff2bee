#include "host/unwind/row_cache.h"

enum { STRETCH_SIZE = 512, MAX_STRETCHES = 8 };

void row_cache_deinit(struct row_cache *cache)
{
    table_deinit(&cache->by_stretch);
    vector_deinit(&cache->rows);
}

const struct rule *row_cache_find(const struct row_cache *cache, uint64_t address)
{
    for (uint32_t next = table_get(&cache->by_stretch, address / STRETCH_SIZE); next;) {
        const struct cached_row *row = &cache->rows.items[next - 1];
        if (address >= row->start && address < row->end)
            return row->rule;
        next = row->next;
    }
    return NULL;
}

void row_cache_add(struct row_cache *cache, uint64_t start, uint64_t end, const struct rule *rule)
{
    uint64_t first = start / STRETCH_SIZE;
    for (uint64_t stretch = first; stretch < first + MAX_STRETCHES && stretch * STRETCH_SIZE < end;
         stretch++) {
        vector_push(&cache->rows,
                    (struct cached_row){start, end, rule, table_get(&cache->by_stretch, stretch)});
        table_put(&cache->by_stretch, stretch, cache->rows.count);
    }
}
