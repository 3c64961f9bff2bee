#include "shared/base/sort.h"
#include "tests/unit/unit.h"

struct item {
    uint32_t tie;
    uint64_t key;
};

static int compare_ties(const void *left, const void *right, void *unused __attribute__((unused)))
{
    return COMPARE(((const struct item *)left)->tie, ((const struct item *)right)->tie);
}

static int compare_items(const void *left, const void *right)
{
    return COMPARE(((const struct item *)left)->key, ((const struct item *)right)->key)
               ?: compare_ties(left, right, NULL);
}

TEST(the_order_is_that_of_qsort_whichever_bits_of_the_keys_vary)
{
    static const uint64_t masks[] = {0, 3, 0xffff0, 0xff00000000000001, UINT64_MAX};
    unsigned short seed[3] = {1, 2, 3};
    for (size_t count = 0; count < 3000; count = 3 * count + 1) {
        for (size_t i = 0; i < ARRAY_SIZE(masks); i++) {
            AUTO_VECTOR VECTOR(struct item) ours = {0};
            AUTO_VECTOR VECTOR(struct item) expected = {0};
            while (ours.count < count) {
                uint64_t key = (uint64_t)jrand48(seed) << 32 ^ nrand48(seed);
                struct item item = {nrand48(seed), key & masks[i]};
                vector_push(&ours, item);
                vector_push(&expected, item);
            }
            vector_sort_by(&ours, key, compare_ties, NULL);
            vector_sort(&expected, compare_items);
            for (size_t k = 0; k < count; k++)
                assert_int_equal(compare_items(&ours.items[k], &expected.items[k]), 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_order_is_that_of_qsort_whichever_bits_of_the_keys_vary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
