#include "host/symbolize/span_map.h"

#include "shared/base/sort.h"

void span_map_add(struct span_map *map, uint64_t start, uint64_t end, size_t value)
{
    if (start < end)
        vector_push(&map->spans, (struct span){start, end, value});
}

static int compare_spans(const void *left, const void *right, void *unused __attribute__((unused)))
{
    const struct span *a = left, *b = right;
    return COMPARE(a->value, b->value);
}

/* Gives [at, limit) to the open spans, which are sorted by value, and closes those that end. */
static void sweep(struct span_map *open, uint64_t at, uint64_t limit, struct span_map *flat)
{
    while (open->spans.count && at < limit) {
        const struct span *top = &open->spans.items[open->spans.count - 1];
        uint64_t end = top->end < limit ? top->end : limit;
        span_map_add(flat, at, end, top->value);
        if (end > at)
            at = end;
        if (top->end <= at)
            open->spans.count--;
    }
}

static bool is_flat(const struct span_map *map)
{
    for (size_t i = 1; i < map->spans.count; i++) {
        if (map->spans.items[i].start < map->spans.items[i - 1].end)
            return false;
    }
    return true;
}

void span_map_flatten(struct span_map *map)
{
    vector_sort_by(&map->spans, start, compare_spans, NULL);
    if (is_flat(map))
        return;
    AUTO(span_map_deinit) struct span_map open = {0};
    struct span_map flat = {0};
    uint64_t at = 0;
    vector_for_each (span, &map->spans) {
        sweep(&open, at, span->start, &flat);
        at = span->start;
        *vector_splice(&open.spans, vector_upper_bound(&open.spans, value, span->value), 0, 1) =
            *span;
    }
    sweep(&open, at, UINT64_MAX, &flat);
    span_map_deinit(map);
    *map = flat;
}

const struct span *span_map_floor(const struct span_map *map, uint64_t address)
{
    size_t after = vector_upper_bound(&map->spans, start, address);
    return after ? &map->spans.items[after - 1] : NULL;
}

const struct span *span_map_find(const struct span_map *map, uint64_t address)
{
    const struct span *span = span_map_floor(map, address);
    return span && address < span->end ? span : NULL;
}

void span_map_deinit(struct span_map *map)
{
    vector_deinit(&map->spans);
}
