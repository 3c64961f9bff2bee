#include "host/symbolize/span_map.h"

#include "tests/unit/unit.h"

TEST(the_greatest_value_wins_wherever_spans_overlap)
{
    enum { SPACE = 64 };
    for (uint64_t round = 0, seed = 1; round < 2000; round++) {
        AUTO(span_map_deinit) struct span_map map = {0};
        size_t painted[SPACE] = {0};
        for (uint64_t left = round % 20; left; left--) {
            uint64_t start = next_random(&seed) % SPACE, end = next_random(&seed) % SPACE;
            size_t value = 1 + next_random(&seed) % 30;
            span_map_add(&map, start, end, value);
            for (uint64_t at = start; at < end; at++)
                painted[at] = value > painted[at] ? value : painted[at];
        }
        span_map_flatten(&map);
        for (uint64_t at = 0; at < SPACE; at++) {
            const struct span *span = span_map_find(&map, at);
            assert_int_equal(span ? span->value : 0, painted[at]);
        }
    }
}

TEST(a_span_can_reach_the_top_of_the_address_space)
{
    AUTO(span_map_deinit) struct span_map map = {0};
    span_map_add(&map, UINT64_MAX - 8, UINT64_MAX, 7);
    span_map_flatten(&map);
    assert_non_null(span_map_find(&map, UINT64_MAX - 1));
    assert_null(span_map_find(&map, UINT64_MAX));
    assert_null(span_map_floor(&map, UINT64_MAX - 9));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_greatest_value_wins_wherever_spans_overlap),
        cmocka_unit_test(a_span_can_reach_the_top_of_the_address_space),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
