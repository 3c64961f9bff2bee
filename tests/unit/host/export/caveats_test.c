#include "host/export/export.h"
#include "tests/unit/host/views/printed.h"

TEST(each_format_that_has_room_says_how_much_was_joined)
{
    static const char *const expected[][2] = {
        {"perf-script", "# 25.0% of the stacks (1) are joined"},
        {"perf-script", " 0 [joined] ([unknown])\n\n"},
        {"speedscope", "[25.0% joined] "},
        {"firefox", "[25.0% joined] "},
        {"svg", "[25.0% joined] "},
        {"trace", "\"joined\":1,"},
    };
    AUTO_PROFILE struct profile profile;
    build_profile(&profile);
    build_samples(&profile, 3, "main f");
    build_samples_like(
        &profile, 1, "main f",
        (struct profile_sample){.end = STACK_WINDOW_TOO_SMALL, .repair = REPAIR_JOINED});
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
        const struct export_format *format;
        assert_ok(export_format_find(expected[i][0], &format));
        AUTO_FREE char *text =
            PRINTED(assert_ok(format->write(&profile, &(struct export_options){0}, out)));
        assert_contains(text, expected[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_format_that_has_room_says_how_much_was_joined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
