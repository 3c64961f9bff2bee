/* The test plays the kernel's part, on rings in plain memory. */
#include "agent/perf/ring_set.h"
#include "tests/unit/unit.h"

enum { RING_SIZE = 256 };

struct fake_ring {
    struct perf_event_mmap_page control;
    uint8_t data[RING_SIZE];
};

struct name_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[16];
    uint64_t time;
};

static void write_name(struct fake_ring *ring, uint64_t time, const char *name)
{
    struct name_record record = {{PERF_RECORD_COMM, 0, sizeof(record)}, 1, 1, "", time};
    memcpy(record.name, name, strlen(name) + 1);
    for (size_t i = 0; i < sizeof(record); i++)
        memcpy(&ring->data[ring->control.data_head++ % RING_SIZE], (uint8_t *)&record + i, 1);
}

static struct ring_set set_of(struct fake_ring *rings, size_t count)
{
    struct ring_set set = {.layout = {.sample_type = PERF_SAMPLE_TIME, .sample_id_all = true}};
    for (size_t i = 0; i < count; i++) {
        struct ring ring = {.control = &rings[i].control,
                            .data = rings[i].data,
                            .size = RING_SIZE,
                            .tail = rings[i].control.data_tail};
        vector_push(&set.rings, (struct merged_ring){.ring = ring});
    }
    return set;
}

static void set_deinit(struct ring_set *set)
{
    set->rings.count = 0; /* nothing was mapped */
    ring_set_deinit(set);
}

static void append_name(void *names, const struct event *event)
{
    /* A ring this small always looks full, which is told as a loss of 0. */
    if (event->type == EVENT_NAME)
        buffer_printf(names, "%s;", event->name);
}

static void assert_drains(struct ring_set *set, uint64_t limit, const char *expected)
{
    AUTO_BUFFER struct buffer names = {0};
    ring_set_drain(set, limit, &(struct event_sink){append_name, &names});
    assert_string_equal(buffer_string(&names), expected);
}

TEST(a_record_that_wraps_at_any_offset_is_read_whole)
{
    for (uint64_t start = 0; start < 2 * RING_SIZE; start += 8) {
        struct fake_ring ring = {.control = {.data_head = start, .data_tail = start}};
        AUTO(set_deinit) struct ring_set set = set_of(&ring, 1);
        write_name(&ring, 1, "fifteen letters");
        write_name(&ring, 2, "second");
        assert_drains(&set, UINT64_MAX, "fifteen letters;second;");
        assert_int_equal(ring.control.data_tail, ring.control.data_head);
    }
}

TEST(rings_are_merged_by_time_and_newer_records_wait)
{
    struct fake_ring rings[2] = {0};
    AUTO(set_deinit) struct ring_set set = set_of(rings, 2);
    write_name(&rings[0], 20, "b");
    write_name(&rings[0], 50, "e");
    write_name(&rings[1], 10, "a");
    write_name(&rings[1], 30, "c");
    assert_drains(&set, 35, "a;b;c;");
    write_name(&rings[1], 40, "d");
    assert_drains(&set, 60, "d;e;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_that_wraps_at_any_offset_is_read_whole),
        cmocka_unit_test(rings_are_merged_by_time_and_newer_records_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
