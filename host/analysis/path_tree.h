/* A call tree with labels that the caller chooses, and the functions that add stacks to it. */
#pragma once

#include "host/analysis/locations.h"

enum { PATH_ROOT = 0 };
#define PATH_NO_LABEL UINT32_MAX

struct path_node {
    uint32_t parent, label;
    uint32_t depth; /* the root's is 0 */
    uint32_t first_child;
};

struct path_tree {
    VECTOR(struct path_node) nodes; /* a parent comes before its children */
    struct table later_children;    /* most nodes have only one, which needs no entry */
};

void path_tree_init(struct path_tree *tree);
void path_tree_deinit(struct path_tree *tree);

/* Adds the node if it is new. With PATH_NO_LABEL it is `parent` itself. */
uint32_t path_tree_child(struct path_tree *tree, uint32_t parent, uint32_t label);

/* Replaces `labels` with those from the root, which has none, down to `node`. */
void path_tree_labels(const struct path_tree *tree, uint32_t node, location_path *labels);

/* Puts the stacks of one profile into a tree. Set the first three fields, and zero the rest. */
struct path_grafter {
    struct path_tree *tree;
    const struct locations *locations;
    const uint32_t *labels; /* of each location; NULL makes a location its own label */
    struct graft {
        uint32_t root, node;
    } * latest; /* of each stack */
    location_path pending;
};

void path_grafter_deinit(struct path_grafter *grafter);

/* The node of a stack's leaf, when the stack hangs under `root`. */
uint32_t path_graft(struct path_grafter *grafter, uint32_t root, uint32_t stack);
