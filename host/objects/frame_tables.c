#include "host/objects/frame_tables.h"

#include <dwarf.h>

#include "host/elf/named_section.h"
#include "host/objects/object_private.h"
#include "host/objects/segment.h"
#include "shared/base/sort.h"

struct index_entry {
    uint64_t start, offset;
};

/* The linker's index in .eh_frame_hdr: pairs of a start and an FDE, as offsets from `base`. */
struct linker_index {
    const uint8_t *pairs;
    size_t count;
    uint64_t base;
};

struct frame_table {
    bool is_open;
    struct frame_section section;
    struct linker_index linker_index;
    VECTOR(struct index_entry) own_index; /* where the linker made none */
};

struct frame_tables {
    struct frame_table eh_frame, debug_frame;
    bool go_was_sought;
    struct go_table *go;
};

static int compare_offsets(const void *left, const void *right,
                           void *unused __attribute__((unused)))
{
    const struct index_entry *a = left, *b = right;
    return COMPARE(a->offset, b->offset);
}

static void make_index(struct frame_table *table)
{
    for (uint64_t offset = 0, next; offset < table->section.data.d_size; offset = next) {
        struct fde fde;
        if (fde_read(&table->section, offset, &fde, &next))
            vector_push(&table->own_index, (struct index_entry){fde.start, offset});
    }
    vector_sort_by(&table->own_index, start, compare_offsets, NULL);
}

static struct frame_section empty_section(struct object *object, Elf *elf, bool is_eh_frame)
{
    return (struct frame_section){.ident = (const unsigned char *)elf_getident(elf, NULL),
                                  .address_mask = ~arch_mode_bits(object_arch(object)),
                                  .is_eh_frame = is_eh_frame};
}

/* This needs no section headers. The table's terminator marks its end. */
static void read_eh_frame_hdr(struct frame_table *table, struct object *object)
{
    struct frame_section *section = &table->section;
    uint64_t base = 0;
    struct cursor header = segment_find(object, PT_GNU_EH_FRAME, &base);
    uint8_t version = cursor_u8(&header), pointer_encoding = cursor_u8(&header);
    uint8_t count_encoding = cursor_u8(&header), pair_encoding = cursor_u8(&header);
    uint64_t address = encoded_pointer_read(&header, pointer_encoding, section->ident,
                                            base + cursor_offset(&header));
    if (header.failed || version != 1)
        return;
    section->address = address;
    section->data.d_buf = (void *)object_bytes_at(object, address, &section->data.d_size);

    uint32_t count = cursor_u32(&header);
    const uint8_t *pairs = cursor_take(&header, count * (uint64_t)sizeof(int32_t[2]));
    if (pairs && count_encoding == DW_EH_PE_udata4 &&
        pair_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        table->linker_index = (struct linker_index){pairs, count, base};
}

static void find_eh_frame_section(struct frame_section *section, Elf *elf)
{
    GElf_Shdr header;
    GElf_Ehdr file;
    /* A module's table has not been relocated, so its addresses are not usable. */
    if (gelf_getehdr(elf, &file) && file.e_type == ET_REL &&
        named_section_find(elf, ".rela.eh_frame", &header))
        return;
    Elf_Data *data = elf_getdata(named_section_find(elf, ".eh_frame", &header), NULL);
    if (data && data->d_buf) {
        section->data = *data;
        section->address = header.sh_addr;
    }
}

static void open_eh_frame(struct frame_table *table, struct object *object)
{
    Elf *code = object_code(object);
    if (!code)
        return;
    table->is_open = true;
    table->section = empty_section(object, code, true);
    read_eh_frame_hdr(table, object);
    if (!table->linker_index.count) {
        find_eh_frame_section(&table->section, code);
        make_index(table);
    }
}

static void open_debug_frame(struct frame_table *table, struct object *object)
{
    Dwarf *dwarf = object_debug_frame(object);
    if (!dwarf)
        return;
    table->is_open = true;
    table->section = empty_section(object, dwarf_getelf(dwarf), false);
    struct cursor bytes = named_section_dwarf(dwarf, "frame");
    table->section.data = (Elf_Data){.d_buf = (void *)bytes.start, .d_size = cursor_left(&bytes)};
    make_index(table);
}

static struct index_entry entry_at(const struct frame_table *table, size_t number)
{
    const struct linker_index *index = &table->linker_index;
    if (!index->count)
        return table->own_index.items[number];
    int32_t pair[2];
    memcpy(pair, index->pairs + number * sizeof(pair), sizeof(pair));
    return (struct index_entry){(index->base + pair[0]) & table->section.address_mask,
                                index->base + pair[1] - table->section.address};
}

static bool find_in(const struct frame_table *table, uint64_t address, struct fde *out)
{
    size_t after = 0;
    for (size_t high = table->linker_index.count ?: table->own_index.count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (entry_at(table, middle).start <= address)
            after = middle + 1;
        else
            high = middle;
    }
    /* Empty functions share their start with the next one, in any order. */
    enum { MAX_SHARERS = 8 };
    for (size_t back = 1; back <= after && back <= MAX_SHARERS; back++) {
        struct index_entry entry = entry_at(table, after - back);
        uint64_t next;
        if (entry.start != entry_at(table, after - 1).start)
            break;
        if (fde_read(&table->section, entry.offset, out, &next) && address >= out->start &&
            address < out->end)
            return true;
    }
    return false;
}

static struct frame_tables *tables_of(struct object *object)
{
    if (!object->frame_tables)
        object->frame_tables = must_calloc(1, sizeof(*object->frame_tables));
    return object->frame_tables;
}

const struct go_table *frame_tables_go(struct object *object)
{
    struct frame_tables *tables = tables_of(object);
    if (!tables->go_was_sought)
        tables->go = go_table_create(object);
    tables->go_was_sought = true;
    return tables->go;
}

bool frame_tables_find(struct object *object, uint64_t address, struct fde *out)
{
    struct frame_tables *tables = tables_of(object);
    if (!tables->eh_frame.is_open)
        open_eh_frame(&tables->eh_frame, object);
    if (find_in(&tables->eh_frame, address, out))
        return true;
    if (!tables->debug_frame.is_open)
        open_debug_frame(&tables->debug_frame, object);
    return find_in(&tables->debug_frame, address, out);
}

void frame_tables_destroy(struct frame_tables *tables)
{
    if (!tables)
        return;
    vector_deinit(&tables->eh_frame.own_index);
    vector_deinit(&tables->debug_frame.own_index);
    go_table_destroy(tables->go);
    free(tables);
}
