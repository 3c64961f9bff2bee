#include "host/analysis/path_tree.h"

void path_tree_init(struct path_tree *tree)
{
    *tree = (struct path_tree){0};
    vector_push(&tree->nodes, (struct path_node){.label = PATH_NO_LABEL});
}

void path_tree_deinit(struct path_tree *tree)
{
    vector_deinit(&tree->nodes);
    table_deinit(&tree->later_children);
}

uint32_t path_tree_child(struct path_tree *tree, uint32_t parent, uint32_t label)
{
    if (label == PATH_NO_LABEL)
        return parent;
    struct path_node above = tree->nodes.items[parent];
    if (above.first_child && tree->nodes.items[above.first_child].label == label)
        return above.first_child;
    uint64_t key = (uint64_t)parent << 32 | label;
    uint32_t child = above.first_child ? table_get(&tree->later_children, key) : 0;
    if (child)
        return child;
    child = tree->nodes.count;
    vector_push(&tree->nodes, (struct path_node){parent, label, above.depth + 1, 0});
    if (above.first_child)
        table_put(&tree->later_children, key, child);
    else
        tree->nodes.items[parent].first_child = child;
    return child;
}

void path_tree_labels(const struct path_tree *tree, uint32_t node, location_path *labels)
{
    labels->count = tree->nodes.items[node].depth;
    vector_reserve(labels, labels->count + 1);
    for (size_t i = labels->count; i--; node = tree->nodes.items[node].parent)
        labels->items[i] = tree->nodes.items[node].label;
}

void path_grafter_deinit(struct path_grafter *grafter)
{
    free(grafter->latest);
    vector_deinit(&grafter->pending);
}

static uint32_t graft_frame(struct path_grafter *grafter, uint32_t node, uint32_t stack)
{
    size_t count;
    const uint32_t *chain = locations_of_node(grafter->locations, stack, &count);
    for (size_t i = 0; i < count; i++)
        node = path_tree_child(grafter->tree, node,
                               grafter->labels ? grafter->labels[chain[i]] : chain[i]);
    return node;
}

uint32_t path_graft(struct path_grafter *grafter, uint32_t root, uint32_t stack)
{
    if (stack == PROFILE_EMPTY_STACK)
        return graft_frame(grafter, root, stack);
    const struct profile *profile = grafter->locations->profile;
    if (!grafter->latest)
        grafter->latest = must_calloc(profile->stacks.count, sizeof(*grafter->latest));
    struct graft *latest = grafter->latest;
    for (; stack != PROFILE_EMPTY_STACK && !(latest[stack].node && latest[stack].root == root);
         stack = profile->stacks.items[stack].parent)
        vector_push(&grafter->pending, stack);
    uint32_t node = stack == PROFILE_EMPTY_STACK ? root : latest[stack].node;
    while (grafter->pending.count) {
        stack = grafter->pending.items[--grafter->pending.count];
        node = graft_frame(grafter, node, stack);
        latest[stack] = (struct graft){root, node};
    }
    return node;
}
