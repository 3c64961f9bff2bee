/* The index of 32-bit ARM's unwind tables, .ARM.exidx, read in place. */
#pragma once

#include "host/objects/object.h"

enum { EXIDX_CANTUNWIND = 1 };

struct exidx {
    const uint8_t *bytes;
    uint64_t address;
    size_t count;
};

/*
 * An entry reaches to the next one. It may cover several functions, as linkers merge equal entries.
 */
struct exidx_entry {
    uint32_t start; /* without the Thumb bit */
    uint32_t word, word_address;
    size_t index;
};

/* Empty if the object has none. */
struct exidx exidx_of(struct object *object);

struct exidx_entry exidx_entry_at(const struct exidx *table, size_t index);

/* False before the first entry. */
bool exidx_find(const struct exidx *table, uint64_t address, struct exidx_entry *out);

/* Where a 31-bit offset that is stored at `address` points. */
static inline uint32_t exidx_target(uint32_t address, uint32_t word)
{
    return address + ((int32_t)(word << 1) >> 1);
}
