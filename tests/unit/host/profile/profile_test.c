#include "tests/unit/host/profile/builder.h"
#include "tests/unit/unit.h"

static const char *function_of(const struct profile *profile, uint32_t frame, size_t depth)
{
    const struct profile_location *locations =
        profile_frame_locations(profile, &profile->frames.items[frame]);
    return profile->functions.items[locations[depth].function].name;
}

TEST(stacks_share_their_common_root)
{
    PROFILE(profile);
    uint32_t left = build_stack(&profile, "main run left");
    uint32_t right = build_stack(&profile, "main run right");
    assert_int_equal(profile.stacks.count, 1 + 4);
    assert_int_equal(profile.stacks.items[left].parent, profile.stacks.items[right].parent);
    assert_int_equal(build_stack(&profile, "main run left"), left);
    assert_int_not_equal(build_stack(&profile, "run left"), left);
}

TEST(a_renamed_thread_is_another_thread)
{
    PROFILE(profile);
    assert_int_equal(profile_intern_thread(&profile, 10, 11, "app", "worker"), 1);
    assert_int_equal(profile_intern_thread(&profile, 10, 11, "app", "main"), 0);
    assert_int_equal(profile_intern_thread(&profile, 10, 11, "other", "main"), 2);
}

TEST(a_replaced_file_is_another_file)
{
    PROFILE(profile);
    struct identity old = identity_parse(IDENTITY_BUILD_ID, "aa01");
    struct identity new = identity_parse(IDENTITY_BUILD_ID, "aa02");
    uint32_t first = profile_intern_file(&profile, FILE_USER, "/bin/a", &old);
    assert_int_not_equal(profile_intern_file(&profile, FILE_USER, "/bin/a", &new), first);
    assert_int_equal(profile_intern_file(&profile, FILE_USER, "/bin/a", &old), first);
}

TEST(frames_differ_in_all_64_bits_and_in_being_a_return_address)
{
    PROFILE(profile);
    assert_int_equal(profile_intern_frame(&profile, 0, 0x1000, 1, false), 0);
    assert_int_equal(profile_intern_frame(&profile, 0, 0xffff000000001000, 2, false), 1);
    assert_int_equal(profile_intern_frame(&profile, 0, 0x1000, 3, true), 2);
    assert_int_equal(profile_intern_frame(&profile, 0, 0x1000, 4, false), 0);
}

TEST(nameless_code_is_called_by_its_file_and_start_or_else_unknown)
{
    PROFILE(profile);
    uint32_t file = profile_intern_file(&profile, FILE_USER, "/usr/lib/libz.so.1", NULL);
    for (uint64_t address = 0x12b0; address < 0x12b4; address++)
        profile_add_frame(&profile, file, address, address, false);
    profile_name_frame(&profile, 0, 0x12a0, NULL, 0);
    profile_name_frame(&profile, 1, 0x12a0, (struct profile_name[]){{0}, {.function = "crc"}}, 2);
    profile_name_frame(&profile, 2, 0, NULL, 0);
    assert_string_equal(function_of(&profile, 0, 0), "libz.so.1+0x12a0");
    assert_string_equal(function_of(&profile, 1, 0), "libz.so.1+0x12a0");
    assert_string_equal(function_of(&profile, 1, 1), "crc");
    assert_string_equal(function_of(&profile, 2, 0), "[unknown]");
    assert_string_equal(function_of(&profile, 3, 0), "[unknown]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stacks_share_their_common_root),
        cmocka_unit_test(a_renamed_thread_is_another_thread),
        cmocka_unit_test(a_replaced_file_is_another_file),
        cmocka_unit_test(frames_differ_in_all_64_bits_and_in_being_a_return_address),
        cmocka_unit_test(nameless_code_is_called_by_its_file_and_start_or_else_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
