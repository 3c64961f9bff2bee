#include "host/symbolize/line_table.h"

#include <dwarf.h>

#include "shared/base/buffer.h"
#include "tests/unit/unit.h"

enum { CODE_START = 0x100, CODE_END = 0x200 };

/* Two rows, `size` bytes each: `line` of file 1, then the line before it in file 2. */
static void put_sequence(struct buffer *out, uint32_t start, uint32_t size, uint8_t line)
{
    buffer_put(out, (uint8_t[]){0, 5, DW_LNE_set_address}, 3);
    buffer_put_u32(out, start);
    buffer_put(out, (uint8_t[]){DW_LNS_advance_line, line - 1, DW_LNS_copy, DW_LNS_advance_pc}, 4);
    buffer_put_varint(out, size);
    buffer_put(out, (uint8_t[]){DW_LNS_advance_line, 0x7f, DW_LNS_set_file, 2, DW_LNS_copy}, 5);
    buffer_put_u8(out, DW_LNS_advance_pc);
    buffer_put_varint(out, size);
    buffer_put(out, (uint8_t[]){0, 1, DW_LNE_end_sequence}, 3);
}

/* A DWARF 3 table with a live sequence, and a discarded one that has a row within it. */
static struct buffer build_table(void)
{
    static const char header[] = "\1\1\xfb\16\12"
                                 "\0\1\1\1\1\0\0\0\1"
                                 "../include/./sub\0\0"
                                 "main.c\0\0\0\0"
                                 "../list.h\0\1\0\0";
    struct buffer table = {0};
    buffer_put_u32(&table, 0);
    buffer_put(&table, (uint8_t[]){3, 0}, 2);
    buffer_put_u32(&table, sizeof(header));
    buffer_put(&table, header, sizeof(header));
    put_sequence(&table, CODE_START, 0x10, 20);
    put_sequence(&table, 0, CODE_START + 8, 50);
    uint32_t size = table.size - 4;
    memcpy(table.bytes, &size, sizeof(size));
    return table;
}

/* "FILE:LINE", or "". */
static const char *place_of(const struct buffer *bytes, const char *directory, uint64_t address,
                            struct string_pool *pool)
{
    AUTO(span_map_deinit) struct span_map code = {0};
    span_map_add(&code, CODE_START, CODE_END, 0);
    span_map_flatten(&code);
    AUTO_FREE void *exact = must_memdup(bytes->bytes, bytes->size);
    const struct line_sections sections = {cursor_over(exact, bytes->size), cursor_over(NULL, 0),
                                           cursor_over(NULL, 0), &code};
    struct line_table *table = line_table_create(&sections, 0, directory);
    const struct line_row *row = line_table_find(table, address, (struct declared_lines){0});
    const char *path = row ? line_table_path(table, row->file, pool) : NULL;
    AUTO_FREE char *place = path ? must_format("%s:%u", path, row->line) : NULL;
    line_table_destroy(table);
    return string_pool_keep(pool, place);
}

TEST(the_rows_of_a_discarded_function_stay_out_of_live_code)
{
    AUTO_BUFFER struct buffer table = build_table();
    AUTO(string_pool_deinit) struct string_pool pool = {0};
    assert_string_equal(place_of(&table, "/a/src", CODE_START - 1, &pool), "");
    assert_string_equal(place_of(&table, "/a/src", CODE_START + 0x0f, &pool), "/a/src/main.c:20");
    assert_string_equal(place_of(&table, "/a/src", CODE_START + 0x10, &pool),
                        "/a/include/list.h:19");
    assert_string_equal(place_of(&table, "/a/src", CODE_START + 0x20, &pool), "");
}

TEST(a_relative_directory_keeps_the_steps_that_lead_out_of_it)
{
    AUTO_BUFFER struct buffer table = build_table();
    AUTO(string_pool_deinit) struct string_pool pool = {0};
    assert_string_equal(place_of(&table, "./src", CODE_START + 0x10, &pool), "include/list.h:19");
    assert_string_equal(place_of(&table, "..", CODE_START + 0x10, &pool),
                        "../../include/list.h:19");
    assert_string_equal(place_of(&table, NULL, CODE_START, &pool), "main.c:20");
}

TEST(no_damaged_byte_gives_a_line_to_an_address_before_the_code)
{
    AUTO_BUFFER struct buffer table = build_table();
    AUTO(string_pool_deinit) struct string_pool pool = {0};
    for (size_t at = 0; at < table.size; at++) {
        /* The last step restores the byte. */
        for (int step = 0; step <= UINT8_MAX; step++) {
            table.bytes[at]++;
            assert_string_equal(place_of(&table, "/", CODE_START - 1, &pool), "");
            place_of(&table, "/", CODE_START + 0x10, &pool);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rows_of_a_discarded_function_stay_out_of_live_code),
        cmocka_unit_test(a_relative_directory_keeps_the_steps_that_lead_out_of_it),
        cmocka_unit_test(no_damaged_byte_gives_a_line_to_an_address_before_the_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
