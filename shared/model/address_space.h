/*
 * Mappings that do not overlap, in order of address. A zeroed space is empty.
 *
 * It is a B-tree whose copies share their nodes until one of them changes, so that a change and a
 * fork are both cheap however many mappings there are. A space and its copies belong to one thread.
 */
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
    /*
     * In an inner node, each entry is the extent of a child, and its `file` points to that child.
     */
    VECTOR(struct mapping) entries;
    size_t count; /* of mappings */
    uint32_t height;
    uint32_t parents;
    size_t *stored; /* NULL, or the owner's count of the entries in all its spaces */
};

/* As mmap(2) does: whatever was there is cut back or split. An empty range changes nothing. */
void address_space_map(struct address_space *space, const struct mapping *mapping);
void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end);

void address_space_copy(struct address_space *to, const struct address_space *from);

/* Leaves it empty, and ready for use. */
void address_space_deinit(struct address_space *space);

/* The first mapping that ends after `address`, or NULL. Valid until the space changes. */
static inline const struct mapping *address_space_next(const struct address_space *space,
                                                       uint64_t address)
{
    for (;;) {
        size_t index = vector_upper_bound(&space->entries, end, address);
        if (index == space->entries.count)
            return NULL;
        if (!space->height)
            return &space->entries.items[index];
        space = space->entries.items[index].file;
    }
}

static inline const struct mapping *address_space_find(const struct address_space *space,
                                                       uint64_t address)
{
    const struct mapping *mapping = address_space_next(space, address);
    return mapping && mapping->start <= address ? mapping : NULL;
}

typedef VECTOR(struct mapping) mapping_list;

/* Appends all the mappings. */
void address_space_list(const struct address_space *space, mapping_list *list);

static inline bool mapping_contains(const struct mapping *mapping, uint64_t address)
{
    return address - mapping->start < mapping->end - mapping->start;
}
