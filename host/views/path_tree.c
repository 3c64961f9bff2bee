#include "host/views/path_tree.h"

static uint64_t pair_key(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}

void path_tree_init(struct path_tree *tree)
{
    *tree = (struct path_tree){0};
    vector_push(&tree->nodes, (struct path_node){PATH_ROOT, PATH_NO_LABEL, 0});
}

void path_tree_deinit(struct path_tree *tree)
{
    vector_deinit(&tree->nodes);
    table_deinit(&tree->children);
}

uint32_t path_tree_child(struct path_tree *tree, uint32_t parent, uint32_t label)
{
    if (label == PATH_NO_LABEL)
        return parent;
    uint32_t child = table_get(&tree->children, pair_key(parent, label));
    if (!child) {
        child = tree->nodes.count;
        vector_push(&tree->nodes,
                    (struct path_node){parent, label, tree->nodes.items[parent].depth + 1});
        table_put(&tree->children, pair_key(parent, label), child);
    }
    return child;
}

void path_tree_labels(const struct path_tree *tree, uint32_t node, site_path *labels)
{
    labels->count = tree->nodes.items[node].depth;
    vector_reserve(labels, labels->count + 1);
    for (size_t i = labels->count; i--; node = tree->nodes.items[node].parent)
        labels->items[i] = tree->nodes.items[node].label;
}

void path_grafter_deinit(struct path_grafter *grafter)
{
    table_deinit(&grafter->known);
    vector_deinit(&grafter->pending);
}

static uint32_t graft_frame(struct path_grafter *grafter, uint32_t node, uint32_t stack)
{
    size_t count;
    const uint32_t *chain = sites_of_node(grafter->sites, stack, &count);
    for (size_t i = 0; i < count; i++)
        node = path_tree_child(grafter->tree, node,
                               grafter->labels ? grafter->labels[chain[i]] : chain[i]);
    return node;
}

uint32_t path_graft(struct path_grafter *grafter, uint32_t root, uint32_t stack)
{
    if (stack == PROFILE_EMPTY_STACK)
        return graft_frame(grafter, root, stack);
    uint32_t node = PATH_ROOT;
    while (stack != PROFILE_EMPTY_STACK &&
           !(node = table_get(&grafter->known, pair_key(root, stack)))) {
        vector_push(&grafter->pending, stack);
        stack = grafter->sites->profile->stacks.items[stack].parent;
    }
    node = node ?: root;
    while (grafter->pending.count) {
        stack = grafter->pending.items[--grafter->pending.count];
        node = graft_frame(grafter, node, stack);
        if (node)
            table_put(&grafter->known, pair_key(root, stack), node);
    }
    return node;
}
