#include "host/arch/code_symbols.h"

#include "host/objects/symbol_walk.h"
#include "shared/base/vector.h"

typedef VECTOR(struct code_symbol) symbol_list;

struct object_symbols {
    symbol_list functions, mapping_symbols;
};

static enum code_kind kind_of_mapping_symbol(const char *name)
{
    if (name[0] != '$' || !name[1] || (name[2] && name[2] != '.'))
        return CODE_UNKNOWN;
    return name[1] == 't' ? CODE_THUMB : name[1] == 'd' ? CODE_DATA : CODE_PLAIN;
}

static void add_symbol(struct object_symbols *own, const GElf_Sym *symbol, const char *name,
                       uint64_t thumb_bit)
{
    uint64_t start = symbol->st_value & ~thumb_bit;
    enum code_kind kind = kind_of_mapping_symbol(name);
    /* The cold part of a function is entered with the frame already made. */
    if (GELF_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_size && !strstr(name, ".cold"))
        vector_push(&own->functions,
                    (struct code_symbol){start, start + symbol->st_size,
                                         symbol->st_value & thumb_bit ? CODE_THUMB : CODE_PLAIN});
    else if (kind)
        vector_push(&own->mapping_symbols, (struct code_symbol){start, start, kind});
}

static int compare_symbols(const void *left, const void *right)
{
    const struct code_symbol *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end) ?: COMPARE(b->kind, a->kind);
}

static const struct object_symbols *symbols_of(struct code_symbols *symbols, struct object *object)
{
    struct object_symbols *own = table_get_pointer(&symbols->by_object, object_index(object));
    if (own)
        return own;
    own = must_calloc(1, sizeof(*own));
    table_put_pointer(&symbols->by_object, object_index(object), own);
    for (struct symbol_walk walk = symbols_of_object(object, true); symbol_walk_next(&walk);) {
        if (symbol_walk_section_flags(&walk) & SHF_EXECINSTR)
            add_symbol(own, &walk.symbol, walk.name, arch_mode_bits(object_arch(object)));
    }
    vector_sort(&own->functions, compare_symbols);
    vector_sort(&own->mapping_symbols, compare_symbols);
    return own;
}

static struct code_symbol last_up_to(const symbol_list *list, uint64_t address)
{
    size_t after = vector_upper_bound(list, start, address);
    return after ? list->items[after - 1] : (struct code_symbol){0};
}

struct code_symbol code_symbols_find(struct code_symbols *symbols, struct object *object,
                                     uint64_t address)
{
    if (!symbols)
        return (struct code_symbol){0};
    const struct object_symbols *own = symbols_of(symbols, object);
    struct code_symbol found = last_up_to(&own->functions, address);
    if (address >= found.end)
        found = (struct code_symbol){0};
    struct code_symbol mapping = last_up_to(&own->mapping_symbols, address);
    if (mapping.kind && mapping.start >= found.start)
        found.kind = mapping.kind;
    return found;
}

void code_symbols_deinit(struct code_symbols *symbols)
{
    table_for_each (entry, &symbols->by_object) {
        struct object_symbols *own = table_entry_pointer(entry);
        vector_deinit(&own->functions);
        vector_deinit(&own->mapping_symbols);
        free(own);
    }
    table_deinit(&symbols->by_object);
}
