#include "host/symbolize/scope_tree.h"

#include <dwarf.h>

#include "host/symbolize/demangle.h"
#include "host/symbolize/go_names.h"

enum { MAX_DEPTH = 1024 };

struct walk {
    struct scope_tree *tree;
    const struct span_map *code;
    bool global_types_hold_code;
};

/* The context of a DIE in the tree. */
struct position {
    uint32_t scope; /* 1 + the index of the live scope around it, or 0 */
    bool in_function;
    unsigned depth;
};

bool map_die_ranges(Dwarf_Die *die, const struct span_map *code, size_t value, struct span_map *map)
{
    size_t before = map->spans.count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (span_map_find(code, start))
            span_map_add(map, start, end, value);
    return map->spans.count > before;
}

/* A scope comes after those around it, so it wins in the map. Returns 1 + its index, or 0. */
static uint32_t add_scope(const struct walk *walk, Dwarf_Die *die, uint32_t caller)
{
    struct scope_tree *tree = walk->tree;
    if (!map_die_ranges(die, walk->code, tree->scopes.count, &tree->map))
        return 0;
    vector_push(&tree->scopes, (struct scope){.die = *die, .caller = caller});
    return tree->scopes.count;
}

/* Records a DIE, moves `position` inside it, and says whether code can be described there. */
static bool enter(const struct walk *walk, Dwarf_Die *die, struct position *position)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
        position->scope = add_scope(walk, die, 0);
        position->in_function = true;
        return true;
    case DW_TAG_inlined_subroutine: {
        /* Calls in a discarded function have small addresses, which can fall on live code. */
        uint32_t scope = position->scope ? add_scope(walk, die, position->scope) : 0;
        position->scope = scope ? scope : position->scope;
        return true;
    }
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
        return true;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return position->in_function || walk->global_types_hold_code;
    default:
        return false;
    }
}

static void walk_children(const struct walk *walk, Dwarf_Die *parent, struct position position)
{
    Dwarf_Die die;
    if (++position.depth > MAX_DEPTH || dwarf_child(parent, &die))
        return;
    do {
        struct position inside = position;
        if (enter(walk, &die, &inside))
            walk_children(walk, &die, inside);
    } while (!dwarf_siblingof(&die, &die));
}

/* C and C++ compilers define the methods of a class outside it, unless the class is local. */
static bool is_c_family(int language)
{
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == DW_LANG_C_plus_plus ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

void scope_tree_init(struct scope_tree *tree, Dwarf_Die *unit, const struct span_map *code,
                     struct string_pool *pool)
{
    int language = dwarf_srclang(unit);
    bool is_ada = language == DW_LANG_Ada83 || language == DW_LANG_Ada95;
    *tree = (struct scope_tree){.pool = pool,
                                .spell = language == DW_LANG_Go ? go_name
                                         : is_ada               ? demangle_ada_symbol
                                                                : demangle_symbol};
    const struct walk walk = {tree, code, !is_c_family(language)};
    walk_children(&walk, unit, (struct position){0});
    span_map_flatten(&tree->map);
}

void scope_tree_deinit(struct scope_tree *tree)
{
    vector_deinit(&tree->scopes);
    span_map_deinit(&tree->map);
}

static const char *read_name(const struct scope_tree *tree, Dwarf_Die *die)
{
    static const unsigned kinds[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        Dwarf_Attribute attribute;
        const char *name = dwarf_formstring(dwarf_attr_integrate(die, kinds[i], &attribute));
        if (name && *name)
            return tree->spell(tree->pool, name);
    }
    return NULL;
}

static uint64_t read_number(Dwarf_Die *die, unsigned kind, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, kind, &attribute), &value) ? otherwise : value;
}

static struct scope *described_scope(struct scope_tree *tree, size_t index)
{
    struct scope *scope = &tree->scopes.items[index];
    if (!scope->described) {
        scope->described = true;
        scope->name = read_name(tree, &scope->die);
        scope->call_file = read_number(&scope->die, DW_AT_call_file, UINT64_MAX);
        scope->call_line = read_number(&scope->die, DW_AT_call_line, 0);
        int line;
        scope->declared_line = dwarf_decl_line(&scope->die, &line) ? 0 : line;
    }
    return scope;
}

struct scope *scope_tree_find(struct scope_tree *tree, uint64_t address)
{
    const struct span *span = span_map_find(&tree->map, address);
    return span ? described_scope(tree, span->value) : NULL;
}

struct scope *scope_tree_caller(struct scope_tree *tree, const struct scope *scope)
{
    return scope->caller ? described_scope(tree, scope->caller - 1) : NULL;
}
