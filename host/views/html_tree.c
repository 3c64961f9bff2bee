#include "host/views/html_tree.h"

#include "host/views/numbering.h"

struct branch {
    uint32_t parent, site;
};

/* Where a stack's node last led, and under which process and mark: that one's node, plus 1. */
struct shortcut {
    uint32_t base, node;
};

struct growth {
    const struct sites *lines;
    VECTOR(struct branch) branches; /* a parent comes before its children */
    struct table children;
    struct shortcut *shortcuts;
    site_path pending;
};

static uint32_t child_of(struct growth *growth, uint32_t parent, uint32_t site)
{
    uint32_t node = 1 + number_of_pair(&growth->children, parent, site);
    if (node == growth->branches.count)
        vector_push(&growth->branches, (struct branch){parent, site});
    return node;
}

static uint32_t add_stack(struct growth *growth, uint32_t base, uint32_t stack)
{
    if (stack == PROFILE_EMPTY_STACK)
        return child_of(growth, base, growth->lines->unknown);
    for (; stack != PROFILE_EMPTY_STACK && growth->shortcuts[stack].base != base + 1;
         stack = growth->lines->profile->stacks.items[stack].parent)
        vector_push(&growth->pending, stack);
    uint32_t node = stack == PROFILE_EMPTY_STACK ? base : growth->shortcuts[stack].node;
    while (growth->pending.count) {
        stack = growth->pending.items[--growth->pending.count];
        size_t count;
        const uint32_t *sites = sites_of_node(growth->lines, stack, &count);
        for (size_t i = 0; i < count; i++)
            node = child_of(growth, node, sites[i]);
        growth->shortcuts[stack] = (struct shortcut){base + 1, node};
    }
    return node;
}

/* Returns the site of each thread's process. */
static uint32_t *add_processes(struct html_tree *tree, const struct profile *profile)
{
    AUTO(table_deinit) struct table names = {0};
    uint32_t *sites = must_calloc(profile->threads.count + 1, sizeof(*sites));
    tree->first_process = tree->lines.all.count;
    vector_for_each (sample, &profile->samples) {
        const char *name = profile->threads.items[sample->thread].process;
        sites[sample->thread] = tree->first_process + number_of(&names, (uintptr_t)name);
        if (sites[sample->thread] == tree->lines.all.count)
            vector_push(&tree->lines.all, (struct site){.function = name, .source = ""});
    }
    return sites;
}

static void number_functions(struct html_tree *tree, unsigned grain)
{
    const struct sites *lines = &tree->lines;
    AUTO(sites_deinit) struct sites functions;
    sites_init(&functions, lines->profile, grain);
    tree->site_functions = must_calloc(lines->all.count, sizeof(*tree->site_functions));
    for (size_t i = 0; i < lines->all.count; i++)
        tree->site_functions[i] = functions.all.count + i;
    for (size_t i = 0; i < lines->of_frames.count; i++)
        tree->site_functions[lines->of_frames.items[i]] = functions.of_frames.items[i];
    tree->site_functions[lines->unknown] = functions.unknown;
}

static void put_in_preorder(struct html_tree *tree, const struct branch *branches, size_t count)
{
    /* A node's size, until it has its place; from then on, the place of its next child. */
    AUTO_FREE uint32_t *next = must_calloc(count, sizeof(*next));
    AUTO_FREE uint32_t *places = must_calloc(count, sizeof(*places));
    for (size_t i = count - 1; i > 0; i--)
        next[branches[i].parent] += ++next[i];
    vector_reserve(&tree->nodes, count);
    tree->nodes.count = count;
    tree->nodes.items[0] = (struct html_node){0};
    next[0] = 1;
    for (size_t i = 1; i < count; i++) {
        uint32_t parent = branches[i].parent;
        places[i] = next[parent];
        next[parent] += next[i];
        next[i] = places[i] + 1;
        tree->nodes.items[places[i]] =
            (struct html_node){branches[i].site, tree->nodes.items[places[parent]].depth + 1};
    }
    for (size_t i = 0; i < tree->lines.profile->samples.count; i++)
        tree->sample_nodes[i] = places[tree->sample_nodes[i]];
}

void html_tree_init(struct html_tree *tree, const struct profile *profile, bool inlined)
{
    *tree = (struct html_tree){0};
    unsigned grain = GRAIN_FUNCTION | (inlined ? GRAIN_INLINED : 0);
    sites_init(&tree->lines, profile, grain | GRAIN_LINE);
    AUTO_FREE uint32_t *processes = add_processes(tree, profile);
    bool several = tree->lines.all.count - tree->first_process > 1;
    number_functions(tree, grain);

    struct growth growth = {.lines = &tree->lines};
    growth.shortcuts = must_calloc(profile->stacks.count + 1, sizeof(*growth.shortcuts));
    vector_push(&growth.branches, (struct branch){0});
    tree->sample_nodes = must_calloc(profile->samples.count + 1, sizeof(*tree->sample_nodes));
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        uint32_t base = several ? child_of(&growth, 0, processes[sample->thread]) : 0;
        if (sample_mark(sample) != MARK_NONE)
            base = child_of(&growth, base, tree->lines.marks[sample_mark(sample)]);
        tree->sample_nodes[i] = add_stack(&growth, base, sample->stack);
    }
    table_deinit(&growth.children);
    free(growth.shortcuts);
    vector_deinit(&growth.pending);
    put_in_preorder(tree, growth.branches.items, growth.branches.count);
    vector_deinit(&growth.branches);
}

void html_tree_deinit(struct html_tree *tree)
{
    sites_deinit(&tree->lines);
    free(tree->site_functions);
    vector_deinit(&tree->nodes);
    free(tree->sample_nodes);
}
