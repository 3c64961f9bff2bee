#include "host/arch/code_symbols.h"

#include "host/objects/symbol_walk.h"
#include "shared/base/vector.h"

typedef VECTOR(struct landmark) landmark_list;

struct object_landmarks {
    landmark_list functions, mapping_symbols;
};

static enum code_kind kind_of_mapping_symbol(const char *name)
{
    if (name[0] != '$' || !name[1] || (name[2] && name[2] != '.'))
        return CODE_UNKNOWN;
    return name[1] == 't' ? CODE_THUMB : name[1] == 'd' ? CODE_DATA : CODE_PLAIN;
}

static void add_symbol(struct object_landmarks *own, const GElf_Sym *symbol, const char *name,
                       uint64_t thumb_bit)
{
    uint64_t start = symbol->st_value & ~thumb_bit;
    enum code_kind kind = kind_of_mapping_symbol(name);
    /* The cold part of a function is entered with the frame already made. */
    if (GELF_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_size && !strstr(name, ".cold"))
        vector_push(&own->functions,
                    (struct landmark){start, start + symbol->st_size,
                                      symbol->st_value & thumb_bit ? CODE_THUMB : CODE_PLAIN});
    else if (kind)
        vector_push(&own->mapping_symbols, (struct landmark){start, start, kind});
}

static int compare_landmarks(const void *left, const void *right)
{
    const struct landmark *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end) ?: COMPARE(b->kind, a->kind);
}

static const struct object_landmarks *landmarks_of(struct landmarks *landmarks,
                                                   struct object *object)
{
    struct object_landmarks *own = table_get_pointer(&landmarks->by_object, object_index(object));
    if (own)
        return own;
    own = must_calloc(1, sizeof(*own));
    table_put_pointer(&landmarks->by_object, object_index(object), own);
    for (struct symbol_walk walk = symbols_of_object(object, true); symbol_walk_next(&walk);) {
        if (symbol_walk_section_flags(&walk) & SHF_EXECINSTR)
            add_symbol(own, &walk.symbol, walk.name, object_arch(object) == ARCH_ARM);
    }
    vector_sort(&own->functions, compare_landmarks);
    vector_sort(&own->mapping_symbols, compare_landmarks);
    return own;
}

static struct landmark last_up_to(const landmark_list *list, uint64_t address)
{
    size_t after = vector_upper_bound(list, start, address);
    return after ? list->items[after - 1] : (struct landmark){0};
}

struct landmark landmarks_find(struct landmarks *landmarks, struct object *object, uint64_t address)
{
    if (!landmarks)
        return (struct landmark){0};
    const struct object_landmarks *own = landmarks_of(landmarks, object);
    struct landmark found = last_up_to(&own->functions, address);
    if (address >= found.end)
        found = (struct landmark){0};
    struct landmark mapping = last_up_to(&own->mapping_symbols, address);
    if (mapping.kind && mapping.start >= found.start)
        found.kind = mapping.kind;
    return found;
}

void landmarks_deinit(struct landmarks *landmarks)
{
    table_for_each (entry, &landmarks->by_object) {
        struct object_landmarks *own = table_entry_pointer(entry);
        vector_deinit(&own->functions);
        vector_deinit(&own->mapping_symbols);
        free(own);
    }
    table_deinit(&landmarks->by_object);
}
