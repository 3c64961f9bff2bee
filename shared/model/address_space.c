#include "shared/model/address_space.h"

/* A node with more entries is halved. Nodes are never merged, but an empty one is dropped. */
enum { MAX_ENTRIES = 64 };

static void splice(struct address_space *node, size_t index, size_t removed,
                   const struct mapping *added, size_t count)
{
    if (node->stored)
        *node->stored += count - removed;
    struct mapping *place = vector_splice(&node->entries, index, removed, count);
    if (count)
        memcpy(place, added, count * sizeof(*added));
}

static void release(struct address_space *child)
{
    if (--child->parents)
        return;
    address_space_deinit(child);
    free(child);
}

void address_space_deinit(struct address_space *space)
{
    for (size_t i = 0; space->height && i < space->entries.count; i++)
        release(space->entries.items[i].file);
    if (space->stored)
        *space->stored -= space->entries.count;
    vector_deinit(&space->entries);
    space->count = space->height = 0;
}

/* Fills an empty node with some of the entries of another. */
static void copy_entries(struct address_space *to, const struct address_space *from, size_t first,
                         size_t count)
{
    if (!count)
        return;
    splice(to, 0, 0, from->entries.items + first, count);
    to->height = from->height;
    to->count = to->height ? 0 : count;
    for (size_t i = 0; to->height && i < count; i++) {
        struct address_space *child = to->entries.items[i].file;
        child->parents++;
        to->count += child->count;
    }
}

void address_space_copy(struct address_space *to, const struct address_space *from)
{
    address_space_deinit(to);
    copy_entries(to, from, 0, from->entries.count);
}

static struct mapping extent_of(struct address_space *child)
{
    return (struct mapping){.start = child->entries.items[0].start,
                            .end = child->entries.items[child->entries.count - 1].end,
                            .file = child};
}

static struct mapping make_child(const struct address_space *from, size_t first, size_t count)
{
    struct address_space *child = must_malloc(sizeof(*child));
    *child = (struct address_space){.parents = 1, .stored = from->stored};
    copy_entries(child, from, first, count);
    return extent_of(child);
}

static void halve(const struct address_space *node, struct mapping halves[2])
{
    size_t lower = node->entries.count / 2;
    halves[0] = make_child(node, 0, lower);
    halves[1] = make_child(node, lower, node->entries.count - lower);
}

static void replace(struct address_space *node, uint64_t start, uint64_t end,
                    const struct mapping *middle);

static void replace_in_child(struct address_space *node, size_t index, uint64_t start, uint64_t end,
                             const struct mapping *middle)
{
    struct mapping extent = node->entries.items[index], pieces[2];
    struct address_space *child = extent.file;
    node->count -= child->count;
    if (!middle && start <= extent.start && extent.end <= end) {
        release(child);
        splice(node, index, 1, NULL, 0);
        return;
    }
    if (child->parents > 1) {
        child->parents--;
        child = make_child(child, 0, child->entries.count).file;
    }
    /* Something is left: `middle`, or the part that lies outside the range. */
    replace(child, start, end, middle);
    node->count += child->count;
    if (child->entries.count > MAX_ENTRIES) {
        halve(child, pieces);
        release(child);
        splice(node, index, 1, pieces, 2);
    } else {
        node->entries.items[index] = extent_of(child);
    }
}

/* Puts `middle`, or nothing, in place of [start, end). */
static void replace(struct address_space *node, uint64_t start, uint64_t end,
                    const struct mapping *middle)
{
    size_t first = vector_upper_bound(&node->entries, end, start);
    size_t after = vector_upper_bound(&node->entries, start, end - 1);
    if (node->height) {
        if (middle && first == after) {
            first -= first == node->entries.count;
            after = first + 1;
        }
        for (size_t i = after; i-- > first;)
            replace_in_child(node, i, start, end, i == first ? middle : NULL);
        return;
    }

    struct mapping pieces[3];
    size_t count = 0;
    if (first < after && node->entries.items[first].start < start) {
        pieces[count] = node->entries.items[first];
        pieces[count++].end = start;
    }
    if (middle)
        pieces[count++] = *middle;
    if (first < after && node->entries.items[after - 1].end > end) {
        pieces[count] = node->entries.items[after - 1];
        pieces[count].offset += end - pieces[count].start;
        pieces[count++].start = end;
    }
    splice(node, first, after - first, pieces, count);
    node->count = node->entries.count;
}

static void replace_in_root(struct address_space *root, uint64_t start, uint64_t end,
                            const struct mapping *middle)
{
    if (start >= end)
        return;
    replace(root, start, end, middle);
    if (!root->count)
        root->height = 0;
    if (root->entries.count <= MAX_ENTRIES)
        return;
    struct address_space taller = {
        .count = root->count, .height = root->height + 1, .stored = root->stored};
    struct mapping halves[2];
    halve(root, halves);
    splice(&taller, 0, 0, halves, 2);
    address_space_deinit(root);
    *root = taller;
}

void address_space_map(struct address_space *space, const struct mapping *mapping)
{
    replace_in_root(space, mapping->start, mapping->end, mapping);
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end)
{
    replace_in_root(space, start, end, NULL);
}

void address_space_list(const struct address_space *space, mapping_list *list)
{
    vector_reserve(list, list->count + space->count);
    vector_for_each (entry, &space->entries) {
        if (space->height)
            address_space_list(entry->file, list);
        else
            list->items[list->count++] = *entry;
    }
}
