#include "host/output/json.h"

#include <math.h>

#include "tests/unit/unit.h"

static struct json open_in(struct buffer *text, enum json_layout layout)
{
    struct json root = json_open(NULL, layout);
    json_redirect(root, text);
    return root;
}

static void assert_document(struct json root, struct buffer *text, const char *expected)
{
    json_close(root);
    assert_string_equal(buffer_string(text), expected);
}

TEST(a_value_in_a_parent_closes_its_children)
{
    AUTO_BUFFER struct buffer text = {0};
    struct json root = open_in(&text, JSON_INDENTED);
    json_put_bool(json_put_object(json_put_array(root, "a"), NULL), "b", true);
    json_put_array(root, "c");
    assert_document(root, &text,
                    "{\n  \"a\": [\n    {\n      \"b\": true\n    }\n  ],\n  \"c\": []\n}\n");
}

TEST(numbers_are_exact_or_null)
{
    AUTO_BUFFER struct buffer text = {0};
    struct json root = open_in(&text, JSON_COMPACT), list = json_put_array(root, "");
    json_put_uint(list, NULL, UINT64_MAX);
    json_put_int(list, NULL, INT64_MIN);
    json_put_scaled(list, NULL, 1000020, 6);
    json_put_decimal(list, NULL, -0.25, 3);
    json_put_decimal(list, NULL, NAN, 3);
    assert_document(root, &text,
                    "{\"\":[18446744073709551615,-9223372036854775808,1.000020,-0.250,null]}\n");
}

TEST(strings_are_valid_and_hold_no_control_character)
{
    AUTO_BUFFER struct buffer text = {0};
    struct json root = open_in(&text, JSON_COMPACT);
    json_put_string(root, "\"\xff", "é\\\n\x1b\x7f\xc2\x9b/");
    json_put_label(root, "label", "\x1b");
    assert_document(root, &text,
                    "{\"\\\"\uFFFD\":\"é\\\\\\n\\u001b\\u007f\\u009b/\",\"label\":\"\\\\x1b\"}\n");
}

TEST(a_repeated_key_is_left_out_with_all_that_it_holds)
{
    AUTO_BUFFER struct buffer text = {0};
    struct json root = open_in(&text, JSON_COMPACT);
    json_put_uint(json_put_object(root, "a"), "b", 1);
    json_put_uint(json_put_object(root, "a"), "c", 2);
    json_put_uint(root, "b", 3);
    assert_document(root, &text, "{\"a\":{\"b\":1},\"b\":3}\n");
}

TEST(a_string_may_be_longer_than_the_writers_buffer)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *value = must_format("%100000d", 1);
    AUTO_FREE char *expected = must_format("{\"a\":\"%s\"}\n", value);
    struct json root = open_in(&text, JSON_COMPACT);
    json_put_string(root, "a", value);
    assert_document(root, &text, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_in_a_parent_closes_its_children),
        cmocka_unit_test(numbers_are_exact_or_null),
        cmocka_unit_test(strings_are_valid_and_hold_no_control_character),
        cmocka_unit_test(a_repeated_key_is_left_out_with_all_that_it_holds),
        cmocka_unit_test(a_string_may_be_longer_than_the_writers_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
