/*
 * A growable array of any type. A zeroed vector is empty. Growing moves the items, and the macros
 * evaluate their vector more than once.
 */
#pragma once

#include <string.h>

#include "shared/base/alloc.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

static inline void *vector_grow_items(void *items, size_t *capacity, size_t wanted, size_t size)
{
    if (items && wanted <= *capacity)
        return items;
    *capacity = wanted > *capacity * 2 ? wanted : *capacity * 2;
    return must_reallocarray(items, *capacity, size);
}

#define vector_reserve(vector, wanted)                                                             \
    ((vector)->items = vector_grow_items((vector)->items, &(vector)->capacity, (wanted),           \
                                         sizeof(*(vector)->items)))

/* Appends a value, and yields a pointer to the new item. */
#define vector_push(vector, ...)                                                                   \
    ({                                                                                             \
        __typeof__(*(vector)->items) pushed_ = (__VA_ARGS__);                                      \
        vector_reserve(vector, (vector)->count + 1);                                               \
        (vector)->items[(vector)->count] = pushed_;                                                \
        &(vector)->items[(vector)->count++];                                                       \
    })

/* Replaces `removed` items at `index` with `added` uninitialized ones, and yields the first. */
#define vector_splice(vector, index, removed, added)                                               \
    ({                                                                                             \
        size_t at_ = (index), gone_ = (removed), new_ = (added);                                   \
        vector_reserve(vector, (vector)->count - gone_ + new_);                                    \
        memmove((vector)->items + at_ + new_, (vector)->items + at_ + gone_,                       \
                ((vector)->count - at_ - gone_) * sizeof(*(vector)->items));                       \
        (vector)->count += new_ - gone_;                                                           \
        (vector)->items + at_;                                                                     \
    })

/* `item` points at each item in turn. */
#define vector_for_each(item, vector)                                                              \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items;                                   \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define vector_sort(vector, compare)                                                               \
    ((vector)->count > 1                                                                           \
         ? qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), (compare))            \
         : (void)0)

/* In a vector sorted by `field`: how many items have field <= key. */
#define vector_upper_bound(vector, field, key)                                                     \
    ({                                                                                             \
        size_t low_ = 0, high_ = (vector)->count;                                                  \
        while (low_ < high_) {                                                                     \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            if ((vector)->items[middle_].field <= (key))                                           \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })

#define vector_deinit(vector) (free((vector)->items), (void)memset((vector), 0, sizeof(*(vector))))

/* Declares a local vector that is released with its scope. */
#define AUTO_VECTOR AUTO(free_at)

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
