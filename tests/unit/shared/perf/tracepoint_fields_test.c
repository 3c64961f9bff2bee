#include "shared/perf/tracepoint_fields.h"
#include "tests/unit/unit.h"

#define FIELD(declaration, offset, size, is_signed)                                                \
    "\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"

struct raw {
    int32_t pid;
    int16_t change;
    uint8_t bytes[2];
    uint64_t folder, pointer;
    char name[8];
    uint32_t path, note;
    char tail[400];
};

/* clang-format off */
static const char format[] =
    FIELD("int common_pid", 0, 4, 1)
    FIELD("short change", 4, 2, 1)
    FIELD("u8 bytes[2]", 6, 2, 0)
    FIELD("int folder", 8, 8, 0)
    FIELD("const char * pointer", 16, 8, 0)
    FIELD("char name[8]", 24, 8, 1)
    FIELD("__data_loc char[] path", 32, 4, 1)
    FIELD("__rel_loc char[] note", 36, 4, 1);
/* clang-format on */
enum { PID, CHANGE, BYTES, FOLDER, POINTER, NAME, PATH, NOTE, FIELD_COUNT };

static const struct raw example = {.pid = 'S',
                                   .change = -3,
                                   .bytes = "SS",
                                   .folder = UINT64_C(0x53535353ffffff9c),
                                   .pointer = 0x1000,
                                   .name = "abc\0SSSS",
                                   .path = 5 << 16 | 42,
                                   .note = 2 << 16 | 7,
                                   .tail = "SS/bin\0hiSS"};

static void assert_text(const struct tracepoint_field *field, struct cursor raw, const char *text)
{
    struct cursor found = tracepoint_read_text(field, raw);
    assert_int_equal(cursor_left(&found), strlen(text));
    assert_memory_equal(found.at, text, strlen(text));
}

static void assert_example(const struct tracepoint_field *fields, struct cursor raw)
{
    assert_int_equal(tracepoint_read_number(&fields[CHANGE], raw), -3);
    assert_int_equal(tracepoint_read_number(&fields[FOLDER], raw), -100);
    assert_int_equal(tracepoint_read_number(&fields[POINTER], raw), 0x1000);
    assert_text(&fields[NAME], raw, "abc");
    assert_text(&fields[PATH], raw, "/bin");
    assert_text(&fields[NOTE], raw, "hi");
}

TEST(a_declaration_gives_the_type_and_the_place)
{
    static const enum tracepoint_type types[] = {
        TRACEPOINT_OPAQUE,  TRACEPOINT_SIGNED, TRACEPOINT_OPAQUE, TRACEPOINT_SIGNED,
        TRACEPOINT_ADDRESS, TRACEPOINT_TEXT,   TRACEPOINT_TEXT,   TRACEPOINT_TEXT};
    AUTO_VECTOR tracepoint_field_list fields = {0};
    tracepoint_fields_parse(format, &fields);
    assert_int_equal(fields.count, FIELD_COUNT);
    for (size_t i = 0; i < FIELD_COUNT; i++)
        assert_int_equal(fields.items[i].type, types[i]);
    assert_example(fields.items, cursor_over(&example, sizeof(example)));
}

TEST(a_copy_has_the_chosen_values_and_no_other_byte)
{
    AUTO_VECTOR tracepoint_field_list fields = {0}, chosen = {0};
    tracepoint_fields_parse(format, &fields);
    vector_for_each (field, &fields) {
        if (field->type != TRACEPOINT_OPAQUE)
            vector_push(&chosen, *field);
    }
    AUTO_BUFFER struct buffer copy = {0};
    tracepoint_copy_fields(&chosen, cursor_over(&example, sizeof(example)), &copy);
    assert_example(fields.items, cursor_over(copy.bytes, copy.size));
    assert_null(memchr(copy.bytes, 'S', copy.size));

    struct raw lengthy = example;
    memset(lengthy.tail, 'x', sizeof(lengthy.tail));
    lengthy.path = sizeof(lengthy.tail) << 16 | offsetof(struct raw, tail);
    tracepoint_copy_fields(&chosen, cursor_over(&lengthy, sizeof(lengthy)), &copy);
    struct cursor path =
        tracepoint_read_text(&fields.items[PATH], cursor_over(copy.bytes, copy.size));
    assert_int_equal(cursor_left(&path), TRACEPOINT_MAX_TEXT + 1);

    for (size_t size = 1; size < offsetof(struct raw, tail) + 7; size++) {
        AUTO_FREE void *cut = must_memdup(&example, size);
        tracepoint_copy_fields(&chosen, cursor_over(cut, size), &copy);
        path = tracepoint_read_text(&fields.items[PATH], cursor_over(copy.bytes, copy.size));
        assert_int_equal(cursor_left(&path), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_declaration_gives_the_type_and_the_place),
        cmocka_unit_test(a_copy_has_the_chosen_values_and_no_other_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
