#include "shared/wire/message.h"
#include "tests/unit/unit.h"

static struct buffer *write_example(struct message_writer *writer)
{
    message_put_uint(writer, "big", UINT64_MAX);
    message_open_array(writer, "list");
    message_put_string(writer, NULL, "one");
    message_open_map(writer, NULL);
    message_put_bool(writer, "deep", true);
    message_close(writer);
    message_close(writer);
    message_put_bytes(writer, "data", "a\0b", 3);
    return message_finish(writer);
}

TEST(values_come_back_and_missing_or_mistyped_ones_are_empty)
{
    MESSAGE_WRITER(writer, "example");
    struct buffer *bytes = write_example(&writer);
    AUTO_MESSAGE struct message message;
    assert_ok(message_parse(&message, bytes->bytes, bytes->size));

    AUTO_FREE char *type = message_dup_string(message.root, "type");
    assert_string_equal(type, "example");
    assert_int_equal(message_get_uint(message.root, "big"), UINT64_MAX);
    msgpack_object_array list = message_get_array(message.root, "list");
    assert_int_equal(list.size, 2);
    assert_true(message_get_bool(&list.ptr[1], "deep"));
    assert_memory_equal(message_get_bytes(message.root, "data").at, "a\0b", 3);

    assert_int_equal(message_get_uint(message.root, "absent"), 0);
    assert_int_equal(message_get_uint(message.root, "data"), 0);
    assert_int_equal(message_get_array(message.root, "big").size, 0);
}

TEST(a_message_cut_at_any_byte_is_refused)
{
    MESSAGE_WRITER(writer, "example");
    struct buffer *bytes = write_example(&writer);
    for (size_t size = 0; size < bytes->size; size++) {
        AUTO_MESSAGE struct message message;
        assert_error(message_parse(&message, bytes->bytes, size), "damaged");
    }
}

TEST(a_count_that_the_bytes_cannot_hold_is_refused_before_any_allocation)
{
    static const uint8_t huge_map[] = {0xdf, 0x7f, 0xff, 0xff, 0xff};
    AUTO_MESSAGE struct message message;
    assert_error(message_parse(&message, huge_map, sizeof(huge_map)), "damaged at byte 5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_come_back_and_missing_or_mistyped_ones_are_empty),
        cmocka_unit_test(a_message_cut_at_any_byte_is_refused),
        cmocka_unit_test(a_count_that_the_bytes_cannot_hold_is_refused_before_any_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
