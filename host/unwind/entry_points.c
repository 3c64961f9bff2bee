#include "host/unwind/entry_points.h"

#include "host/objects/function_range.h"
#include "host/objects/symbol_walk.h"
#include "shared/base/affix.h"
#include "shared/base/vector.h"

struct entry {
    uint64_t start, end; /* the end is 0 until it matters */
};

typedef VECTOR(struct entry) entry_list;

void entry_points_deinit(struct entry_points *entries)
{
    table_for_each (slot, &entries->by_object) {
        entry_list *list = table_entry_pointer(slot);
        vector_deinit(list);
        free(list);
    }
    table_deinit(&entries->by_object);
}

static bool is_entry_name(const char *name)
{
    /* musl reaches main by tail calls, so any of its start-up functions can be the root. */
    static const char *const names[] = {
        "_start",
        "_start_c",
        "libc_start_main_stage2",
        "_dlstart",
        "_dlstart_c",
        "runtime.goexit",
        "runtime.mstart",
        "runtime.rt0_go",
        "make_fcontext",
        "libucontext_trampoline",
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        size_t length = strlen(names[i]);
        if (!strncmp(name, names[i], length) && (!name[length] || !strcmp(name + length, ".abi0")))
            return true;
    }
    return false;
}

static void add_named_entries(struct object *object, uint64_t mode_bits, entry_list *list)
{
    for (struct symbol_walk walk = symbols_of_object(object, false); symbol_walk_next(&walk);) {
        uint64_t start = walk.symbol.st_value & ~mode_bits;
        if (walk.symbol.st_size && is_entry_name(walk.name))
            vector_push(list, (struct entry){start, start + walk.symbol.st_size});
    }
}

/* Older linkers give a library an entry address too, which is merely where its code begins. */
static bool can_be_started(struct object *object, const GElf_Ehdr *header)
{
    const char *name = basename(object_path(object));
    bool can = header->e_type == ET_EXEC || has_prefix(name, "ld-") || has_prefix(name, "linker");
    GElf_Phdr segment;
    for (int i = 0; !can && gelf_getphdr(object_code(object), i, &segment); i++)
        can = segment.p_type == PT_INTERP;
    return can && header->e_entry;
}

static entry_list *entries_of(struct entry_points *entries, const struct arch_backend *arch,
                              struct object *object)
{
    entry_list *list = table_get_pointer(&entries->by_object, object_index(object));
    if (list)
        return list;
    list = must_calloc(1, sizeof(*list));
    table_put_pointer(&entries->by_object, object_index(object), list);

    add_named_entries(object, arch_mode_bits(arch->arch), list);

    GElf_Ehdr header;
    if (!gelf_getehdr(object_code(object), &header) || !can_be_started(object, &header))
        return list;
    uint64_t start = header.e_entry & ~arch_mode_bits(arch->arch);
    vector_for_each (entry, list) {
        if (entry->start == start)
            return list;
    }
    vector_push(list, (struct entry){start, 0});
    return list;
}

static uint64_t find_end(struct object *object, uint64_t start)
{
    /* Enough for the C libraries' _start, and for the dynamic loader's up to its last call. */
    enum { START_SIZE = 64 };
    struct function_range range;
    bool bounded = function_range_find(object, start, &range) && !range.merged;
    return bounded ? range.end : start + START_SIZE;
}

bool entry_points_contain(struct entry_points *entries, const struct arch_backend *arch,
                          const struct code_place *place)
{
    if (place->is_return && arch->exits_thread && arch->exits_thread(place))
        return true;
    uint64_t address = place->address - place->is_return;
    enum { LARGEST_ENTRY = 16 << 10 };
    entry_list *list = entries_of(entries, arch, place->object);
    vector_for_each (entry, list) {
        if (!entry->end && address - entry->start < LARGEST_ENTRY)
            entry->end = find_end(place->object, entry->start);
        if (address >= entry->start && address < entry->end)
            return true;
    }
    return false;
}
