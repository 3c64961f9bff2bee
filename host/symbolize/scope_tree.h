/* The functions of one DWARF unit and the calls inlined into them, read in a single walk. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "host/base/string_pool.h"
#include "host/symbolize/span_map.h"

/* A function, or an inlined call. */
struct scope {
    Dwarf_Die die;
    uint32_t caller; /* 1 + the index of the scope that this is inlined into; 0 for a function */

    /* The rest is read on first use. */
    bool described;
    const char *name; /* demangled, or NULL */
    uint64_t call_file;
    uint32_t call_line, declared_line;
};

struct scope_tree {
    VECTOR(struct scope) scopes;
    struct span_map map; /* to indexes in `scopes` */
    struct string_pool *pool;
    const char *(*spell)(struct string_pool *pool, const char *symbol); /* by the unit's language */
};

/* A range that starts outside `code` belongs to a function that the linker discarded. */
void scope_tree_init(struct scope_tree *tree, Dwarf_Die *unit, const struct span_map *code,
                     struct string_pool *pool);
void scope_tree_deinit(struct scope_tree *tree);

/* The innermost scope at `address`, or NULL. */
struct scope *scope_tree_find(struct scope_tree *tree, uint64_t address);

/* What `scope` is inlined into, or NULL. */
struct scope *scope_tree_caller(struct scope_tree *tree, const struct scope *scope);

/* Maps the ranges of a DIE that start in `code` to `value`. False if there were none. */
bool map_die_ranges(Dwarf_Die *die, const struct span_map *code, size_t value,
                    struct span_map *map);
