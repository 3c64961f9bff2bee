#include "agent/launch/account.h"

#include "tests/unit/unit.h"

#define ETC TESTS_DIR "/unit/agent/launch/etc"

TEST(a_user_by_name_or_number_gets_its_groups_and_home)
{
    static const char *const spellings[] = {"ada", "1001"};
    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
        AUTO(account_deinit) struct account account;
        assert_ok(account_init(&account, ETC, spellings[i]));
        assert_int_equal(account.uid, 1001);
        assert_int_equal(account.gid, 100);
        assert_string_equal(account.home, "/home/ada");
        assert_int_equal(account.groups.count, 2);
        assert_memory_equal(account.groups.items, ((gid_t[]){44, 100}), 2 * sizeof(gid_t));
    }
}

TEST(a_named_group_replaces_the_users_own)
{
    AUTO(account_deinit) struct account account;
    assert_ok(account_init(&account, ETC, "ada:audio"));
    assert_int_equal(account.gid, 29);
}

TEST(a_number_needs_no_files)
{
    AUTO(account_deinit) struct account account;
    assert_ok(account_init(&account, ETC "/missing", "10123"));
    assert_int_equal(account.uid, 10123);
    assert_int_equal(account.gid, 10123);
    assert_null(account.name);
}

TEST(what_is_neither_a_name_nor_an_id_is_refused)
{
    static const char *const texts[] = {"ad", "-1", "4294967295", "4294967296", "1x", ":0", "ada:"};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        AUTO(account_deinit) struct account account;
        assert_error(account_init(&account, ETC, texts[i]), "there is no");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_user_by_name_or_number_gets_its_groups_and_home),
        cmocka_unit_test(a_named_group_replaces_the_users_own),
        cmocka_unit_test(a_number_needs_no_files),
        cmocka_unit_test(what_is_neither_a_name_nor_an_id_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
