#include "host/base/string_pool.h"
#include "shared/model/address_space.h"
#include "tests/unit/unit.h"

TEST(a_table_agrees_with_an_array_through_puts_and_removals)
{
    enum { KEYS = 300 };
    uint64_t model[KEYS] = {0}, seed = 1;
    AUTO(table_deinit) struct table table = {0};
    for (int round = 0; round < 20000; round++) {
        uint64_t key = next_random(&seed) % KEYS;
        model[key] = next_random(&seed) % 3 ? next_random(&seed) | 1 : 0;
        if (model[key])
            table_put(&table, key << 12, model[key]);
        else
            table_remove(&table, key << 12);
        for (key = 0; round % 50 == 0 && key < KEYS; key++)
            assert_int_equal(table_get(&table, key << 12), model[key]);
    }
}

TEST(equal_strings_are_kept_once)
{
    AUTO(string_pool_deinit) struct string_pool pool = {0};
    uint32_t first = string_pool_intern(&pool, "main");
    assert_int_not_equal(string_pool_intern(&pool, "mai"), first);
    assert_int_equal(string_pool_intern_length(&pool, "mainly", 4), first);
    assert_string_equal(string_pool_get(&pool, first), "main");
    assert_int_equal(string_pool_intern(&pool, NULL), 0);
}

TEST(an_address_space_agrees_with_a_model_of_each_address)
{
    enum { SIZE = 64 };
    static char files[4];
    struct {
        void *file;
        uint64_t offset;
    } model[SIZE] = {0};
    AUTO(address_space_deinit) struct address_space space = {0};
    uint64_t seed = 2;
    for (int round = 0; round < 5000; round++) {
        uint64_t start = next_random(&seed) % SIZE, offset = next_random(&seed) % 1000;
        uint64_t end = start + next_random(&seed) % (SIZE - start + 1);
        void *file = round % 4 ? &files[round % 4] : NULL;
        if (file)
            address_space_map(&space, &(struct mapping){start, end, offset, file});
        else
            address_space_unmap(&space, start, end);
        for (uint64_t at = start; at < end; at++) {
            model[at].file = file;
            model[at].offset = offset + at - start;
        }
        for (uint64_t at = 0; at < SIZE; at++) {
            const struct mapping *found = address_space_find(&space, at);
            assert_ptr_equal(found ? found->file : NULL, model[at].file);
            if (found)
                assert_int_equal(found->offset + at - found->start, model[at].offset);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_agrees_with_an_array_through_puts_and_removals),
        cmocka_unit_test(equal_strings_are_kept_once),
        cmocka_unit_test(an_address_space_agrees_with_a_model_of_each_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
