#include "host/session/live_profile.h"

#include "tests/unit/unit.h"

/* From version-1.folded, which lies beside the capture. Its binaries are bundled in it. */
enum { SAMPLES = 210, IN_THREAD_MAIN = 111 };

struct bench {
    struct resolve_options options;
    struct live_profile *live;
};

static void feed(struct bench *bench, enum block_kind kind)
{
    AUTO(capture_reader_deinit) struct capture_reader reader;
    assert_ok(capture_reader_open(&reader, TESTS_DIR "/captures/version-1.fstk"));
    while (capture_reader_next(&reader)) {
        if (reader.header.kind != kind || !capture_reader_load(&reader))
            continue;
        AUTO_MESSAGE struct message message;
        assert_ok(message_parse(&message, reader.contents.bytes, reader.contents.size));
        assert_ok(kind == BLOCK_FACT ? live_profile_add_fact(bench->live, &message)
                                     : live_profile_add_chunk(bench->live, &message));
    }
}

static void bench_init(struct bench *bench, struct live_limits limits)
{
    *bench = (struct bench){0};
    assert_ok(live_profile_create(&bench->options, limits, &bench->live));
    feed(bench, BLOCK_FACT);
}

static size_t samples_under(const struct profile *profile, const char *name)
{
    size_t count = 0;
    samples_for_each (sample, &profile->samples) {
        for (uint32_t node = sample->stack; node; node = profile->stacks.items[node].parent) {
            const struct profile_frame *frame =
                &profile->frames.items[profile->stacks.items[node].frame];
            uint32_t function = profile_frame_locations(profile, frame)->function;
            count += !strcmp(profile->functions.items[function].name, name);
        }
    }
    return count;
}

/* Ends a tick, whose snapshot must hold the capture's samples that many times. */
static void expect_copies(struct bench *bench, size_t copies, uint64_t span)
{
    struct live_snapshot *snapshot = live_profile_tick(bench->live, 1);
    assert_int_equal(snapshot->profile.samples.count, copies * SAMPLES);
    assert_true(samples_under(&snapshot->profile, "thread_main") >= copies * IN_THREAD_MAIN);
    assert_true(copies || !snapshot->profile.frames.count);
    assert_int_equal(snapshot->span, span);
    assert_int_equal(snapshot->lost, 0);
    live_snapshot_destroy(snapshot);
}

TEST(samples_leave_the_window_with_all_that_they_used)
{
    struct bench bench;
    bench_init(&bench, (struct live_limits){2, SIZE_MAX, SIZE_MAX});
    feed(&bench, BLOCK_CHUNK);
    expect_copies(&bench, 1, 1);
    feed(&bench, BLOCK_CHUNK);
    feed(&bench, BLOCK_CHUNK);
    expect_copies(&bench, 3, 2);
    expect_copies(&bench, 2, 2);
    expect_copies(&bench, 0, 2);
    live_profile_destroy(bench.live);
}

TEST(starting_afresh_loses_no_sample_and_no_name)
{
    struct bench bench;
    bench_init(&bench, (struct live_limits){1, 0, 0});
    for (int i = 0; i < 3; i++)
        feed(&bench, BLOCK_CHUNK);
    expect_copies(&bench, 3, 1);
    live_profile_destroy(bench.live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_leave_the_window_with_all_that_they_used),
        cmocka_unit_test(starting_afresh_loses_no_sample_and_no_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
