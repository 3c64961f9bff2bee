/* The test plays the kernel's part, on an AUX area in plain memory and a made-up sysfs. */
#include <stdio.h>

#include "agent/perf/aux_ring.h"
#include "agent/perf/spe_event.h"
#include "agent/sample/spe_splitter.h"
#include "shared/base/clock.h"
#include "shared/perf/spe.h"
#include "tests/unit/unit.h"

enum { AREA_SIZE = 128, RECORD_SIZE = 18, PID = 7, TID = 8, NOW = 1000000 };

struct outcome {
    struct buffer bytes, threads;
    uint64_t lost[LOSS_KIND_COUNT], records;
};

static void outcome_deinit(struct outcome *outcome)
{
    buffer_deinit(&outcome->bytes);
    buffer_deinit(&outcome->threads);
}

static void collect(void *context, const struct event *event)
{
    struct outcome *outcome = context;
    if (event->type == EVENT_LOSS) {
        outcome->lost[event->loss.kind] += event->loss.count;
        return;
    }
    assert_in_range(event->aux.size, 1, SPE_PIECE_SIZE);
    buffer_put(&outcome->bytes, event->aux.bytes, event->aux.size);
    buffer_printf(&outcome->threads, "%d ", (int)event->tid);
    outcome->records += event->aux.records;
}

static void put_record(struct buffer *out, uint64_t pc, uint64_t timestamp)
{
    buffer_put_u8(out, 0xb0);
    buffer_put_u64(out, pc);
    buffer_put_u8(out, 0x71);
    buffer_put_u64(out, timestamp);
}

struct area {
    struct perf_event_mmap_page control;
    uint8_t data[AREA_SIZE];
    struct aux_ring ring;
    struct buffer written, scratch;
    struct outcome outcome;
};

static void area_init(struct area *area, uint64_t start)
{
    *area = (struct area){.control = {.aux_head = start, .aux_tail = start}};
    area->ring = (struct aux_ring){
        .control = &area->control, .data = area->data, .size = AREA_SIZE, .tail = start};
}

static void area_deinit(struct area *area)
{
    buffer_deinit(&area->written);
    buffer_deinit(&area->scratch);
    outcome_deinit(&area->outcome);
}

/* Returns where they start. */
static uint64_t produce(struct area *area, size_t records)
{
    uint64_t start = area->control.aux_head;
    size_t at = area->written.size;
    while (records--)
        put_record(&area->written, 0x1000 + area->written.size, 1);
    while (at < area->written.size)
        area->data[area->control.aux_head++ % AREA_SIZE] = area->written.bytes[at++];
    assert_true(area->control.aux_head - area->control.aux_tail <= AREA_SIZE);
    return start;
}

static void announce(struct area *area, uint64_t start, uint64_t size, uint64_t flags)
{
    const uint64_t record[] = {PERF_RECORD_AUX, start, size, flags, (uint64_t)TID << 32 | PID};
    aux_ring_deliver(&area->ring, cursor_over(record, sizeof(record)), NOW, &area->scratch,
                     &(struct event_sink){collect, &area->outcome});
}

TEST(bytes_that_wrap_at_any_offset_arrive_whole_and_in_order)
{
    for (uint64_t start = 0; start < 2 * AREA_SIZE; start++) {
        AUTO(area_deinit) struct area area;
        area_init(&area, UINT32_MAX - AREA_SIZE + start);
        for (size_t records = 1; records <= AREA_SIZE / RECORD_SIZE; records++)
            announce(&area, produce(&area, records), records * RECORD_SIZE, 0);
        assert_int_equal(area.outcome.bytes.size, area.written.size);
        assert_memory_equal(area.outcome.bytes.bytes, area.written.bytes, area.written.size);
        assert_int_equal(area.control.aux_tail, area.control.aux_head);
    }
}

TEST(each_flag_is_counted_and_truncation_asks_for_a_restart)
{
    AUTO(area_deinit) struct area area;
    area_init(&area, 0);
    announce(&area, produce(&area, 1), RECORD_SIZE, PERF_AUX_FLAG_COLLISION);
    assert_false(area.ring.stalled);
    announce(&area, RECORD_SIZE, 0, PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL);
    assert_true(area.ring.stalled);
    for (enum loss_kind kind = LOSS_SPE_TRUNCATED; kind <= LOSS_SPE_COLLISION; kind++)
        assert_int_equal(area.outcome.lost[kind], 1);
    assert_string_equal(buffer_string(&area.outcome.threads), "8 ");
}

TEST(records_whose_announcement_was_lost_are_counted_and_free_their_room)
{
    AUTO(area_deinit) struct area area;
    area_init(&area, 100);
    produce(&area, 2);
    announce(&area, produce(&area, 1), RECORD_SIZE, 0);
    assert_int_equal(area.outcome.lost[LOSS_RING], 2);
    assert_int_equal(area.outcome.bytes.size, RECORD_SIZE);

    const struct event_sink sink = {collect, &area.outcome};
    produce(&area, 7);
    area.control.data_head = 8;
    aux_ring_rescue(&area.ring, NOW, &area.scratch, &sink);
    assert_int_equal(area.outcome.lost[LOSS_RING], 2);
    area.control.data_tail = 8;
    aux_ring_rescue(&area.ring, NOW, &area.scratch, &sink);
    assert_int_equal(area.outcome.lost[LOSS_RING], 9);
    assert_true(area.ring.stalled && area.control.aux_tail == area.control.aux_head);
}

TEST(an_announcement_outside_the_area_delivers_nothing)
{
    AUTO(area_deinit) struct area area;
    area_init(&area, 500);
    announce(&area, 500, AREA_SIZE + 1, 0);
    announce(&area, 400, 10, 0);
    announce(&area, 510, UINT64_MAX, 0);
    assert_int_equal(area.outcome.bytes.size, 0);
    assert_int_equal(area.control.aux_tail, 500);
}

/* A tick is a nanosecond. */
static void split(struct spe_splitter *splitter, const struct buffer *bytes, struct outcome *out)
{
    struct event whole = {.type = EVENT_AUX, .pid = PID, .tid = TID, .time = NOW};
    whole.aux = (struct aux_event){
        .bytes = bytes->bytes, .size = bytes->size, .ticks = NOW, .frequency = NS_PER_SECOND};
    spe_splitter_split(splitter, &whole, &(struct event_sink){collect, out});
}

TEST(pieces_are_bounded_and_end_between_records)
{
    AUTO(spe_splitter_deinit) struct spe_splitter splitter = {0};
    AUTO(outcome_deinit) struct outcome outcome = {0};
    AUTO_BUFFER struct buffer bytes = {0};
    for (uint64_t i = 1; i <= 5000; i++)
        put_record(&bytes, 4 * i, i);
    split(&splitter, &bytes, &outcome);
    assert_string_equal(buffer_string(&outcome.threads), "8 8 8 ");
    assert_int_equal(outcome.records, 5000);
    assert_memory_equal(outcome.bytes.bytes, bytes.bytes, bytes.size);
}

TEST(a_thread_is_unknown_where_switches_were_lost_or_forgotten)
{
    for (int overflow = 0; overflow < 2; overflow++) {
        AUTO(spe_splitter_deinit) struct spe_splitter splitter = {0};
        AUTO(outcome_deinit) struct outcome outcome = {0};
        AUTO_BUFFER struct buffer bytes = {0};
        if (!overflow)
            spe_splitter_observe(&splitter, &(struct event){.type = EVENT_LOSS, .time = 20});
        struct event out = {.type = EVENT_SWITCH, .tid = 3, .context_switch.out = true};
        for (out.time = overflow ? 1 : SPE_MAX_HISTORY; out.time <= SPE_MAX_HISTORY + 1; out.time++)
            spe_splitter_observe(&splitter, &out);
        put_record(&bytes, 4, 10);
        put_record(&bytes, 4, SPE_MAX_HISTORY - 1);
        put_record(&bytes, 4, NOW - 1);
        split(&splitter, &bytes, &outcome);
        assert_string_equal(buffer_string(&outcome.threads), "-1 3 8 ");
    }
}

TEST(a_record_is_found_again_after_any_bytes)
{
    enum { PC = 0x123450 };
    for (uint64_t round = 0, seed = 1; round < 3000; round++) {
        AUTO_BUFFER struct buffer bytes = {0};
        for (size_t left = next_random(&seed) % (round % 50 ? 60 : 6000); left--;)
            buffer_put_u8(&bytes, next_random(&seed) & (round % 3 ? 0xff : 0x9b));
        /* The first may be swallowed as the payload of what went before. */
        for (int i = 0; i < 3; i++)
            put_record(&bytes, PC + i, 0);
        struct cursor cursor = cursor_over(bytes.bytes, bytes.size);
        struct spe_record record, last = {0};
        for (enum spe_status status; (status = spe_next(&cursor, &record)) <= SPE_BAD;) {
            if (status == SPE_WHOLE) {
                assert_in_range(record.size, 1, SPE_MAX_RECORD_SIZE);
                last = record;
            }
        }
        assert_int_equal(last.values[SPE_PC], PC + 2);
    }
}

TEST(the_alias_selects_each_cpus_pmu_with_defaults_filters_and_a_legal_period)
{
    char root[] = "/tmp/farstack-spe-XXXXXX";
    assert_non_null(mkdtemp(root));
    AUTO_FREE char *make = must_format(
        "set -e; for n in 0 1; do d=%s/sys/bus/event_source/devices/arm_spe_$n\n"
        "mkdir -p $d/format $d/caps; cd $d; echo 1$n >type; echo $n >cpumask\n"
        "echo $((1024 << n)) >caps/min_interval; cd format; echo config:0 >ts_enable\n"
        "echo config:1 >pa_enable; echo config:16 >jitter; echo config:33 >load_filter\n"
        "echo config2:0-11 >min_latency; done",
        root);
    assert_int_equal(system(make), 0);
    AUTO(pmu_list_deinit) pmu_list pmus = {0};
    pmu_list_read(root, &pmus);
    AUTO(event_spec_deinit) struct event_spec plain, filtered, wrong;
    assert_ok(event_spec_parse(&plain, root, &pmus, "arm_spe"));
    assert_ok(event_spec_parse(&filtered, root, &pmus,
                               "arm_spe_0/load_filter,min_latency=50,jitter=0/u"));
    assert_error(event_spec_parse(&wrong, root, &pmus, "arm_spe/min_latency=5000/"), "not fit");
    AUTO_FREE char *clean = must_format("rm -r %s", root);
    assert_int_equal(system(clean), 0);

    struct perf_event_attr attr = {0};
    assert_true(event_spec_select(&plain, 1, &attr) && attr.type == 11 && !plain.device_wide);
    assert_int_equal(attr.config, 1 | 1 << 16);
    assert_false(event_spec_select(&filtered, 1, &attr));
    assert_true(event_spec_select(&filtered, 0, &attr) && filtered.user && attr.config2 == 50);
    assert_int_equal(attr.config, 1 | UINT64_C(1) << 33);
    assert_int_equal(spe_event_period(&plain, 0), 65536);
    assert_int_equal(spe_event_period(&plain, 1), 2048);
    assert_int_equal(spe_event_period(&plain, 5000), 4864);
    assert_int_equal(spe_event_period(&plain, UINT64_MAX), 0xffffff00);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_that_wrap_at_any_offset_arrive_whole_and_in_order),
        cmocka_unit_test(each_flag_is_counted_and_truncation_asks_for_a_restart),
        cmocka_unit_test(records_whose_announcement_was_lost_are_counted_and_free_their_room),
        cmocka_unit_test(an_announcement_outside_the_area_delivers_nothing),
        cmocka_unit_test(pieces_are_bounded_and_end_between_records),
        cmocka_unit_test(a_thread_is_unknown_where_switches_were_lost_or_forgotten),
        cmocka_unit_test(a_record_is_found_again_after_any_bytes),
        cmocka_unit_test(the_alias_selects_each_cpus_pmu_with_defaults_filters_and_a_legal_period),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
