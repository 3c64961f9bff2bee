/* What lay at an address, against naive models: a cell for each address, and a list of spans. */
#include <sys/param.h>

#include "host/tasks/code_timeline.h"
#include "shared/model/address_space.h"
#include "tests/unit/unit.h"

enum { CELLS = 6000, SPACES = 3 };

struct modelled_space {
    struct address_space space;
    struct {
        void *file;
        uint64_t offset;
    } cells[CELLS];
};

static void assert_agrees(const struct modelled_space *each, uint64_t base)
{
    uint64_t previous_end = 0, next_mapped = 0;
    AUTO_VECTOR mapping_list mappings = {0};
    address_space_list(&each->space, &mappings);
    assert_int_equal(mappings.count, each->space.count);
    vector_for_each (mapping, &mappings) {
        assert_true(previous_end <= mapping->start && mapping->start < mapping->end);
        previous_end = mapping->end;
    }
    for (size_t i = CELLS; i--;) {
        const struct mapping *found = address_space_find(&each->space, base + i);
        const struct mapping *next = address_space_next(&each->space, base + i);
        assert_ptr_equal(found ? found->file : NULL, each->cells[i].file);
        if (found) {
            assert_int_equal(found->offset + (base + i - found->start), each->cells[i].offset);
            next_mapped = base + i;
        } else {
            assert_int_equal(next ? next->start : 0, next_mapped);
        }
    }
}

/* The range may be empty or reversed. Most are short, so that the tree grows tall. */
static void change(struct modelled_space *each, uint64_t base, uint64_t *seed)
{
    static char files[4];
    uint64_t start = next_random(seed) % CELLS, end = next_random(seed) % (CELLS + 1);
    if (next_random(seed) % 8192)
        end = start + end % (next_random(seed) % 1024 ? 3 : 300);
    end = MIN(end, CELLS);
    uint64_t offset = next_random(seed);
    void *file = offset % 4 ? &files[offset % 4] : NULL;
    if (file)
        address_space_map(&each->space, &(struct mapping){base + start, base + end, offset, file});
    else
        address_space_unmap(&each->space, base + start, base + end);
    for (uint64_t i = start; i < end; i++) {
        each->cells[i].file = file;
        each->cells[i].offset = offset + i - start;
    }
}

TEST(copied_spaces_stay_apart_and_in_order_at_either_end_of_memory)
{
    const uint64_t bases[] = {0, INT64_MAX - CELLS / 2, UINT64_MAX - CELLS};
    for (uint64_t seed = 1, b = 0; b < ARRAY_SIZE(bases); b++) {
        static struct modelled_space spaces[SPACES];
        size_t stored = 0, tallest = 0;
        for (size_t i = 0; i < SPACES; i++)
            spaces[i] = (struct modelled_space){.space.stored = &stored};
        for (int round = 0; round < 60000; round++) {
            struct modelled_space *each = &spaces[round % SPACES];
            const struct modelled_space *other = &spaces[(round + 1) % SPACES];
            if (next_random(&seed) % 256) {
                change(each, bases[b], &seed);
            } else {
                address_space_copy(&each->space, &other->space);
                memcpy(each->cells, other->cells, sizeof(each->cells));
            }
            tallest = MAX(tallest, each->space.height);
            if (round % 1000 == 0)
                assert_agrees(each, bases[b]);
        }
        assert_int_equal(tallest, 2);
        address_space_unmap(&spaces[0].space, 0, UINT64_MAX);
        assert_null(address_space_next(&spaces[0].space, 0));
        for (size_t i = 1; i < SPACES; i++) {
            assert_agrees(&spaces[i], bases[b]);
            address_space_deinit(&spaces[i].space);
        }
        address_space_deinit(&spaces[0].space);
        assert_int_equal(stored, 0);
    }
}

TEST(a_changed_copy_of_many_mappings_stores_few_entries_of_its_own)
{
    size_t stored = 0;
    AUTO(address_space_deinit) struct address_space parent = {.stored = &stored};
    AUTO(address_space_deinit) struct address_space child = {.stored = &stored};
    for (uint64_t page = 100000; page; page--)
        address_space_map(&parent, &(struct mapping){.start = 2 * page, .end = 2 * page + 1});
    size_t before = stored;
    address_space_copy(&child, &parent);
    address_space_unmap(&child, 1000, 190000);
    assert_in_range(stored - before, 1, 500);
    assert_int_equal(parent.count, 100000);
    assert_int_equal(child.count, 100000 - 189000 / 2);
}

/* With exact times, which here grow with the index, the youngest span that is there wins. */
static uint32_t youngest_at(const struct code_span *spans, size_t count, uint64_t address,
                            uint64_t time)
{
    for (const struct code_span *span = spans + count; span-- > spans;) {
        if (address - span->start < span->size && span->came.by <= time && time < span->went.by)
            return span->value;
    }
    return 0;
}

TEST(a_timeline_finds_spans_of_every_size_at_their_edges)
{
    enum { SPANS = 400 };
    struct code_span spans[SPANS];
    AUTO(code_timeline_deinit) struct code_timeline timeline = {0};
    uint64_t seed = 1;
    for (uint32_t i = 0; i < SPANS; i++) {
        uint64_t went = i + next_random(&seed) % 50;
        spans[i] = (struct code_span){.start = next_random(&seed) >> (1 + i % 56),
                                      .came = {i, i},
                                      .went = {went, went},
                                      .value = i + 1,
                                      .label = i + 1,
                                      .polled = true};
        spans[i].size = next_random(&seed) >> (1 + i % 63);
        code_timeline_end(&timeline, code_timeline_add(&timeline, spans[i]), spans[i].went);
    }
    for (const struct code_span *span = spans; span < spans + SPANS; span++) {
        for (unsigned edge = 0; edge < 16; edge++) {
            uint64_t address = span->start + (edge & 1 ? span->size : 0) - (edge >> 1 & 1);
            uint64_t time = (edge & 4 ? span->went.by : span->came.by + 1) - (edge >> 3);
            assert_int_equal(code_timeline_find(&timeline, address, time).value,
                             youngest_at(spans, SPANS, address, time));
        }
    }
}

TEST(a_crowded_address_gives_each_time_its_own_span_in_any_order_of_adding)
{
    enum { SPANS = 3000, ROOM = 600 };
    static struct code_span spans[SPANS];
    AUTO(code_timeline_deinit) struct code_timeline timeline = {0};
    uint64_t seed = 1;
    for (uint32_t i = 0; i < SPANS; i++)
        spans[i] = (struct code_span){.start = next_random(&seed) % ROOM,
                                      .size = 1 + next_random(&seed) % ROOM,
                                      .came = {i, i},
                                      .went = {UINT64_MAX, UINT64_MAX},
                                      .value = i + 1,
                                      .label = i + 1};
    for (uint32_t i = 0; i < SPANS; i++)
        code_timeline_add(&timeline, spans[i * 7 % SPANS]);
    for (int round = 0; round < 5000; round++) {
        uint64_t address = next_random(&seed) % (2 * ROOM), time = next_random(&seed) % SPANS;
        assert_int_equal(code_timeline_find(&timeline, address, time).value,
                         youngest_at(spans, SPANS, address, time));
    }
}

TEST(a_lookup_reads_few_of_the_spans_that_an_address_has_had)
{
    AUTO(code_timeline_deinit) struct code_timeline timeline = {0};
    for (uint32_t i = 1; i <= 50000; i++)
        code_timeline_add(&timeline,
                          (struct code_span){16, 11, .came = {i, i}, .value = i, .label = i});
    assert_int_equal(code_timeline_find(&timeline, 20, 25000).value, 25000);
    assert_in_range(timeline.nearby.count, 1, 100);
}

TEST(polled_code_is_named_after_its_last_look_only_if_exact_records_cover_the_time)
{
    AUTO(code_timeline_deinit) struct code_timeline timeline = {0};
    struct code_span polled = {
        16, 8, {10, 20}, .value = 1, .label = 1, .polled = true, .unlogged = true};
    code_timeline_end(&timeline, code_timeline_add(&timeline, polled),
                      (struct time_window){30, 50});
    assert_int_equal(code_timeline_find(&timeline, 16, 25).value, 1);
    assert_int_equal(code_timeline_find(&timeline, 16, 35).value, 0);

    struct code_span exact = {16, 8, {15, 15}, .value = 2, .label = 1};
    code_timeline_end(&timeline, code_timeline_add(&timeline, exact), (struct time_window){40, 40});
    assert_int_equal(code_timeline_find(&timeline, 16, 35).value, 1);
    assert_int_equal(code_timeline_find(&timeline, 16, 45).value, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copied_spaces_stay_apart_and_in_order_at_either_end_of_memory),
        cmocka_unit_test(a_changed_copy_of_many_mappings_stores_few_entries_of_its_own),
        cmocka_unit_test(a_timeline_finds_spans_of_every_size_at_their_edges),
        cmocka_unit_test(a_crowded_address_gives_each_time_its_own_span_in_any_order_of_adding),
        cmocka_unit_test(
            polled_code_is_named_after_its_last_look_only_if_exact_records_cover_the_time),
        cmocka_unit_test(a_lookup_reads_few_of_the_spans_that_an_address_has_had),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
