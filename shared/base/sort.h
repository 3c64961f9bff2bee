/* Sorts tables of addresses several times faster than qsort() does. */
#pragma once

#include "shared/base/vector.h"

typedef int tie_breaker(const void *left, const void *right, void *context);

/* Sorts by the uint64_t at `key_offset` in each item. `compare` breaks ties. */
void sort_by_key(void *items, size_t count, size_t size, size_t key_offset, tie_breaker *compare,
                 void *context);

#define vector_sort_by(vector, field, compare, context)                                            \
    sort_by_key((vector)->items, (vector)->count, sizeof(*(vector)->items),                        \
                offsetof(__typeof__(*(vector)->items), field), (compare), (context))

/* Comparison functions for vector_sort(), over uint64_t and over char pointers. */
int compare_uint64s(const void *left, const void *right);
int compare_strings(const void *left, const void *right);
