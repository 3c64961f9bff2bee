#include "shared/base/file.h"
#include "tests/unit/unit.h"

TEST(an_empty_tmpdir_counts_as_unset)
{
    setenv("TMPDIR", "/scratch", true);
    assert_string_equal(file_temporary_folder("/tmp"), "/scratch");
    setenv("TMPDIR", "", true);
    assert_string_equal(file_temporary_folder("/tmp"), "/tmp");
    unsetenv("TMPDIR");
    assert_string_equal(file_temporary_folder("/var/tmp"), "/var/tmp");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_empty_tmpdir_counts_as_unset)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
