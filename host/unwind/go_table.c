/* The layout is that of pcHeader and _func in Go's src/runtime. */
#include "host/unwind/go_table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum { FLAG_TOP_FRAME = 1, FLAG_WRITES_SP = 2, FUNCTION_ENTRY_SIZE = 8 };

struct go_table {
    struct cursor all;
    uint32_t magic;
    uint8_t quantum;
    uint64_t function_count, text, values, functions;
};

static struct cursor seek(const struct go_table *table, uint64_t offset)
{
    struct cursor cursor = table->all;
    cursor_take(&cursor, offset);
    return cursor;
}

static bool open_table(struct object *object, struct go_table *table)
{
    uint64_t address, size;
    if (!object_section_address(object, ".gopclntab", &address, &size) &&
        !object_section_address(object, ".data.rel.ro.gopclntab", &address, &size))
        return false;
    table->all = code_at(&(struct code_place){.object = object, .address = address}, 0);
    struct cursor header = table->all;
    table->magic = cursor_u32(&header);
    cursor_u16(&header);
    table->quantum = cursor_u8(&header);
    uint8_t word = cursor_u8(&header);
    table->function_count = cursor_uint(&header, word);
    cursor_take(&header, word);
    table->text = cursor_uint(&header, word);
    cursor_take(&header, 3 * word);
    table->values = cursor_uint(&header, word);
    table->functions = cursor_uint(&header, word);
    return (table->magic == MAGIC_1_18 || table->magic == MAGIC_1_20) && !header.failed &&
           table->text && table->quantum && table->function_count <= size / FUNCTION_ENTRY_SIZE;
}

/* The entries are sorted by start, and one more gives the end of the last function. */
static struct cursor find_function(const struct go_table *table, uint64_t offset)
{
    uint64_t low = 0, high = table->function_count + 1;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        struct cursor entry = seek(table, table->functions + middle * FUNCTION_ENTRY_SIZE);
        if (cursor_u32(&entry) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || low > table->function_count)
        return cursor_over(NULL, 0);
    struct cursor entry = seek(table, table->functions + (low - 1) * FUNCTION_ENTRY_SIZE + 4);
    return seek(table, table->functions + cursor_u32(&entry));
}

/* Runs of a change of value and a length. The value starts at -1, which is also the failure. */
static int64_t value_at(const struct go_table *table, uint32_t runs_offset, uint64_t distance)
{
    struct cursor runs = seek(table, table->values + runs_offset);
    uint64_t value = UINT64_MAX;
    for (uint64_t end = 0, change;
         runs_offset && ((change = cursor_varint(&runs)) || !end) && !runs.failed;) {
        value += zigzag_decode(change);
        end += cursor_varint(&runs) * table->quantum;
        if (distance < end)
            return (int64_t)value;
    }
    return -1;
}

bool go_table_find_rule(const struct unwind_arch *arch, const struct code_place *place,
                        struct rule *rule)
{
    struct go_table table;
    if (!open_table(place->object, &table))
        return false;
    uint64_t offset = place->address - place->is_return - table.text;
    struct cursor function = find_function(&table, offset);
    uint32_t start = cursor_u32(&function);
    cursor_take(&function, 12);
    uint32_t frame_sizes = cursor_u32(&function);
    cursor_take(&function, table.magic == MAGIC_1_18 ? 17 : 21);
    uint8_t flags = cursor_u8(&function);
    if (function.failed)
        return false;
    if (flags & FLAG_TOP_FRAME) {
        *rule = (struct rule){.kind = RULE_ROOT};
        return true;
    }
    int64_t size = value_at(&table, frame_sizes, offset - start);
    if ((flags & FLAG_WRITES_SP) || size < 0 || size > INT32_MAX / 2)
        return false;

    /* A call either pushes the return address above the frame, or the frame keeps it lowest. */
    int32_t pushed =
        arch->return_register == registers_pc(arch->arch) ? arch_word_size(arch->arch) : 0;
    *rule = rule_from_register(registers_sp(arch->arch), size + pushed, arch->return_register);
    if (pushed || size)
        rule_save(rule, arch->return_register, pushed ? -pushed : -size);
    return true;
}
