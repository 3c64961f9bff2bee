/* Mappings that do not overlap, in order of address. A zeroed space is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shared/base/vector.h"

struct mapping {
    uint64_t start, end;
    uint64_t offset; /* of `start` in the file */
    void *file;      /* the owner's own description; not owned */
};

struct address_space {
    VECTOR(struct mapping) mappings;
};

/* As mmap(2) does: whatever was there is cut back or split. An empty range changes nothing. */
void address_space_map(struct address_space *space, const struct mapping *mapping);
void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end);

void address_space_copy(struct address_space *to, const struct address_space *from);
void address_space_deinit(struct address_space *space);

/* The first mapping that ends after `address`, or NULL. Valid until the space changes. */
static inline const struct mapping *address_space_next(const struct address_space *space,
                                                       uint64_t address)
{
    size_t index = vector_upper_bound(&space->mappings, end, address);
    return index < space->mappings.count ? &space->mappings.items[index] : NULL;
}

static inline const struct mapping *address_space_find(const struct address_space *space,
                                                       uint64_t address)
{
    const struct mapping *mapping = address_space_next(space, address);
    return mapping && mapping->start <= address ? mapping : NULL;
}

static inline bool mapping_contains(const struct mapping *mapping, uint64_t address)
{
    return address - mapping->start < mapping->end - mapping->start;
}
