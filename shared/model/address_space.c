#include "shared/model/address_space.h"

/* Puts `middle`, or nothing, in place of [start, end). */
static void replace(struct address_space *space, uint64_t start, uint64_t end,
                    const struct mapping *middle)
{
    if (start >= end)
        return;
    size_t first = vector_upper_bound(&space->mappings, end, start);
    size_t after = vector_upper_bound(&space->mappings, start, end - 1);

    struct mapping pieces[3];
    size_t count = 0;
    if (first < after && space->mappings.items[first].start < start) {
        pieces[count] = space->mappings.items[first];
        pieces[count++].end = start;
    }
    if (middle)
        pieces[count++] = *middle;
    if (first < after && space->mappings.items[after - 1].end > end) {
        pieces[count] = space->mappings.items[after - 1];
        pieces[count].offset += end - pieces[count].start;
        pieces[count++].start = end;
    }
    memcpy(vector_splice(&space->mappings, first, after - first, count), pieces,
           count * sizeof(*pieces));
}

void address_space_map(struct address_space *space, const struct mapping *mapping)
{
    replace(space, mapping->start, mapping->end, mapping);
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end)
{
    replace(space, start, end, NULL);
}

void address_space_copy(struct address_space *to, const struct address_space *from)
{
    free(to->mappings.items);
    to->mappings.items =
        must_memdup(from->mappings.items, from->mappings.count * sizeof(struct mapping));
    to->mappings.count = to->mappings.capacity = from->mappings.count;
}

void address_space_deinit(struct address_space *space)
{
    vector_deinit(&space->mappings);
}
