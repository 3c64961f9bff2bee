/*
 * Address spans that may nest or overlap, flattened so that a lookup is one binary search. Where
 * spans overlap, the greatest value wins. A zeroed map is empty.
 */
#pragma once

#include <stdint.h>

#include "shared/base/vector.h"

struct span {
    uint64_t start, end; /* `end` is outside */
    size_t value;
};

struct span_map {
    VECTOR(struct span) spans;
};

/* An empty or reversed span is dropped. */
void span_map_add(struct span_map *map, uint64_t start, uint64_t end, size_t value);

/* Call this between the last addition and the first lookup. */
void span_map_flatten(struct span_map *map);

/* The piece of the winning span that holds `address`, or NULL. */
const struct span *span_map_find(const struct span_map *map, uint64_t address);

/* The last piece that starts at or before `address`, or NULL. */
const struct span *span_map_floor(const struct span_map *map, uint64_t address);

void span_map_deinit(struct span_map *map);
