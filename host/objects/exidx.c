#include "host/objects/exidx.h"

#include "host/objects/segment.h"

enum { ENTRY_SIZE = 8 };

struct exidx exidx_of(struct object *object)
{
    uint64_t address = 0;
    struct cursor bytes = segment_find(object, PT_ARM_EXIDX, &address);
    return (struct exidx){bytes.start, address, cursor_left(&bytes) / ENTRY_SIZE};
}

struct exidx_entry exidx_entry_at(const struct exidx *table, size_t index)
{
    struct cursor bytes = cursor_over(table->bytes + index * ENTRY_SIZE, ENTRY_SIZE);
    uint32_t address = table->address + index * ENTRY_SIZE;
    uint32_t start = exidx_target(address, cursor_u32(&bytes)) & ~1U;
    return (struct exidx_entry){start, cursor_u32(&bytes), address + sizeof(uint32_t), index};
}

bool exidx_find(const struct exidx *table, uint64_t address, struct exidx_entry *out)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (exidx_entry_at(table, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low)
        *out = exidx_entry_at(table, low - 1);
    return low;
}
