#include "host/annotate/code_map.h"

#include "host/elf/relocatable.h"
#include "host/objects/symbol_walk.h"

typedef void symbol_visitor(void *context, const char *name, const GElf_Sym *symbol,
                            uint64_t address);

static void visit_symbols(struct object *object, symbol_visitor *visit, void *context)
{
    uint64_t address;
    for (struct symbol_walk walk = symbols_of_object(object, true); symbol_walk_next(&walk);) {
        if ((symbol_walk_section_flags(&walk) & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC &&
            elf_symbol_address(walk.file, &walk.symbol, &address))
            visit(context, walk.name, &walk.symbol, address);
    }
}

static void add_mark(void *context, const char *name, const GElf_Sym *symbol, uint64_t address)
{
    static const char letters[] = "xatd";
    static const struct code_mode modes[] = {
        {ARCH_ARM64, false}, {ARCH_ARM, false}, {ARCH_ARM, true}, {ARCH_UNKNOWN, false}};
    struct code_map *map = context;
    const char *letter = name[0] == '$' && name[1] ? strchr(letters, name[1]) : NULL;
    if (letter && (!name[2] || name[2] == '.'))
        vector_push(&map->marks, (struct code_mark){address, modes[letter - letters], true});
    else if (GELF_ST_TYPE(symbol->st_info) == STT_FUNC && object_arch(map->object) == ARCH_ARM)
        vector_push(&map->marks,
                    (struct code_mark){address & ~UINT64_C(1), {ARCH_ARM, address & 1}, false});
}

static int compare_marks(const void *left, const void *right)
{
    const struct code_mark *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(a->mode.arch, b->mode.arch) ?: COMPARE(b->mode.is_thumb, a->mode.is_thumb);
}

static void add_relocations(struct code_map *map, Elf *file, Elf_Scn *section)
{
    GElf_Shdr header, patched, symbols;
    if (!gelf_getshdr(section, &header) ||
        (header.sh_type != SHT_RELA && header.sh_type != SHT_REL) ||
        !gelf_getshdr(elf_getscn(file, header.sh_info), &patched) ||
        !(patched.sh_flags & SHF_EXECINSTR) ||
        !gelf_getshdr(elf_getscn(file, header.sh_link), &symbols))
        return;
    Elf_Data *entries = elf_getdata(section, NULL);
    Elf_Data *table = elf_getdata(elf_getscn(file, header.sh_link), NULL);
    GElf_Rela entry;
    for (int i = 0; entries && table && relocatable_read_entry(entries, i, &entry); i++) {
        GElf_Sym symbol;
        const char *name = gelf_getsym(table, GELF_R_SYM(entry.r_info), &symbol)
                               ? elf_strptr(file, symbols.sh_link, symbol.st_name)
                               : NULL;
        table_put_pointer(&map->relocations, patched.sh_addr + entry.r_offset, name ?: "");
    }
}

void code_map_init(struct code_map *map, struct object *object)
{
    *map = (struct code_map){.object = object};
    if (object_arch(object) == ARCH_ARM || object_arch(object) == ARCH_ARM64)
        visit_symbols(object, add_mark, map);
    vector_sort(&map->marks, compare_marks);
    Elf *file = object_code(object);
    GElf_Ehdr header;
    if (!file || !gelf_getehdr(file, &header) || header.e_type != ET_REL)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file, section));)
        add_relocations(map, file, section);
}

void code_map_deinit(struct code_map *map)
{
    vector_deinit(&map->marks);
    table_deinit(&map->relocations);
}

/* Most ARM instructions have the condition "always" in their top four bits. Thumb's seldom do. */
static bool looks_like_thumb(struct object *object, uint64_t start)
{
    enum { WORDS = 8, ALWAYS = 0xe };
    size_t size = 0, words = 0, always = 0;
    const uint8_t *bytes = object_bytes_at(object, start, &size);
    for (; bytes && words < WORDS && 4 * words + 3 < size; words++)
        always += bytes[4 * words + 3] >> 4 == ALWAYS;
    return start % 4 || 2 * always <= words;
}

struct code_mode code_map_mode(const struct code_map *map, uint64_t start, uint64_t address)
{
    size_t before = vector_upper_bound(&map->marks, address, address);
    const struct code_mark *mark = before ? &map->marks.items[before - 1] : NULL;
    if (mark && (mark->address >= start || (mark->is_mapping && mark->mode.arch)))
        return mark->mode;
    enum arch arch = object_arch(map->object);
    return (struct code_mode){arch, arch == ARCH_ARM && looks_like_thumb(map->object, start)};
}

const char *code_map_relocation(const struct code_map *map, uint64_t address, size_t size)
{
    const char *name = NULL;
    for (size_t i = 0; i < size && !name; i++)
        name = table_get_pointer(&map->relocations, address + i);
    return name;
}

struct symbol_search {
    const char *name;
    uint64_t address;
    size_t found;
};

static void check_symbol(void *context, const char *name,
                         const GElf_Sym *symbol __attribute__((unused)), uint64_t address)
{
    struct symbol_search *search = context;
    size_t length = strlen(search->name);
    if (!strncmp(name, search->name, length) && (!name[length] || name[length] == '.') &&
        (!search->found || address != search->address)) {
        search->address = address;
        search->found++;
    }
}

bool code_map_find_symbol(const struct code_map *map, const char *name, uint64_t *address)
{
    struct symbol_search search = {.name = name};
    visit_symbols(map->object, check_symbol, &search);
    *address = search.address;
    return search.found == 1;
}
