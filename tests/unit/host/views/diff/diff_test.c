#include "host/analysis/diff_build.h"

#include <math.h>

#include "host/views/diff/diff_conditions.h"
#include "host/views/diff/diff_words.h"
#include "tests/unit/host/views/printed.h"

enum { MOST_CAPTURES = 6 };

struct bench {
    struct profile profiles[MOST_CAPTURES];
    diff_captures captures;
    struct diff diff;
};

static void bench_deinit(struct bench *bench)
{
    diff_deinit(&bench->diff);
    for (size_t i = 0; i < MOST_CAPTURES; i++)
        profile_deinit(&bench->profiles[i]);
}
#define BENCH(name) AUTO(bench_deinit) struct bench name = {0}

/* `lines` is like "20 main f,180 main g": counts, each with a stack as in builder.h. */
static struct profile *add(struct bench *bench, enum diff_side side, const char *lines)
{
    struct profile *profile = &bench->profiles[bench->captures.count];
    build_profile(profile);
    AUTO_FREE char *copy = must_strdup(lines);
    for (char *rest = copy; rest;) {
        char *stack;
        unsigned count = strtoul(strsep(&rest, ","), &stack, 10);
        build_samples(profile, count, stack + 1);
    }
    vector_push(&bench->captures,
                (struct diff_capture){.path = "x.fstk", .profile = profile, .side = side});
    return profile;
}

static struct error *compare(struct bench *bench, bool absolute)
{
    struct diff_options options = {
        .gated = true, .absolute = absolute, .fail_above = 10, .threshold = 1};
    TRY(diff_build(&bench->diff, &bench->captures, &options));
    diff_check_conditions(&bench->diff);
    return NULL;
}

static enum diff_outcome gate(struct bench *bench)
{
    assert_ok(compare(bench, false));
    return bench->diff.outcome;
}

static enum diff_outcome gate_of(const char *base, const char *now)
{
    BENCH(bench);
    add(&bench, DIFF_BASE, base);
    add(&bench, DIFF_NEW, now);
    return gate(&bench);
}

static const struct diff_function *find(const struct bench *bench, const char *name)
{
    vector_for_each (function, &bench->diff.ranking) {
        if (!strcmp((*function)->name, name))
            return *function;
    }
    fail_msg("there is no %s", name);
    abort();
}

static const char *verdict(const struct bench *bench, const char *name)
{
    return diff_verdict_name(diff_deciding(find(bench, name))->verdict);
}

static void assert_warned(const struct bench *bench, size_t index, const char *part)
{
    assert_true(index < bench->diff.warnings.count);
    assert_contains(bench->diff.warnings.items[index], part);
}

TEST(growth_fails_only_when_it_is_both_large_and_significant)
{
    assert_int_equal(gate_of("2000 f,18000 g", "2600 f,18000 g"), OUTCOME_FAILED);
    assert_int_equal(gate_of("10000 f,10000 g", "11000 f,9000 g"), OUTCOME_PASSED);
    assert_int_equal(gate_of("10000 f,10000 g", "11001 f,8999 g"), OUTCOME_FAILED);
    assert_int_equal(gate_of("200 f,19800 g", "240 f,19760 g"), OUTCOME_PASSED);
    assert_int_equal(gate_of("2000 f,18000 g", "1000 f,9000 g"), OUTCOME_PASSED);
}

TEST(scores_agree_with_the_normal_table_and_a_test_of_two_proportions)
{
    assert_float_equal(critical_score(0.001, 1), 3.0902, 0.001);
    assert_float_equal(critical_score(0.001, 100), 4.2649, 0.001);
    BENCH(bench);
    add(&bench, DIFF_BASE, "2000 f,18000 g");
    add(&bench, DIFF_NEW, "2300 f,17700 g");
    gate(&bench);
    assert_float_equal(find(&bench, "f")->self.score,
                       (0.115 - 0.1) / sqrt(0.1075 * 0.8925 * 2 / 20000), 0.03);
}

TEST(the_same_growth_is_chance_among_many_functions)
{
    for (unsigned others = 1; others <= 90; others += 89) {
        BENCH(bench);
        struct profile *base = add(&bench, DIFF_BASE, "2000 f");
        struct profile *now = add(&bench, DIFF_NEW, "2240 f");
        for (unsigned i = 0; i < others; i++) {
            AUTO_FREE char *name = must_format("g%u", i);
            build_samples(base, 18000 / others, name);
            build_samples(now, 18000 / others, name);
        }
        assert_int_equal(gate(&bench), others == 1 ? OUTCOME_FAILED : OUTCOME_PASSED);
    }
}

TEST(few_samples_are_undecided_unless_they_already_prove_growth)
{
    assert_int_equal(gate_of("30 f,270 g", "30 f,270 g"), OUTCOME_UNDECIDED);
    assert_int_equal(gate_of("2000 f,18000 g", "10 f,90 g"), OUTCOME_UNDECIDED);
    assert_int_equal(gate_of("30 f,270 g", "200 f,100 g"), OUTCOME_FAILED);
    assert_int_equal(gate_of("200 f,1800 g", "210 f,1790 g"), OUTCOME_PASSED);
    assert_int_equal(gate_of("200 f,1800 g", "255 f,1745 g"), OUTCOME_UNDECIDED);
    assert_int_equal(gate_of("100 f,900 g", "130 f,900 g"), OUTCOME_UNDECIDED);
    assert_int_equal(gate_of("400 f,3600 g", "450 f,3550 g"), OUTCOME_PASSED);
    assert_int_equal(gate_of("400 f,3600 g", "480 f,3520 g"), OUTCOME_UNDECIDED);
    assert_int_equal(gate_of("0 f", "0 f"), OUTCOME_UNDECIDED);
}

TEST(a_new_function_fails_once_it_reaches_the_threshold)
{
    assert_int_equal(gate_of("20000 g", "100 f,19900 g"), OUTCOME_PASSED);
    assert_int_equal(gate_of("20000 g", "200 f,19800 g"), OUTCOME_FAILED);
}

TEST(growth_within_the_spread_of_the_captures_does_not_fail)
{
    const unsigned counts[][MOST_CAPTURES] = {{700, 700, 700, 900, 900, 900},
                                              {400, 700, 1000, 600, 900, 1200}};
    for (size_t spread = 0; spread < 2; spread++) {
        BENCH(bench);
        for (size_t i = 0; i < MOST_CAPTURES; i++)
            build_samples(add(&bench, i >= 3, "6000 g"), counts[spread][i], "f");
        assert_int_equal(gate(&bench), spread ? OUTCOME_UNDECIDED : OUTCOME_FAILED);
    }
}

TEST(one_pair_in_which_all_functions_move_is_taken_for_noisy)
{
    assert_int_equal(gate_of("2000 a,2000 b,2000 c,2000 d,2000 e,2000 f,2000 g,2000 h,2000 i",
                             "2450 a,1550 b,2200 c,1800 d,2150 e,1850 f,2100 g,1900 h,2000 i"),
                     OUTCOME_UNDECIDED);
    assert_int_equal(gate_of("2000 a,2000 b,2000 c,2000 d,2000 e,2000 f,2000 g,2000 h,2000 i",
                             "2300 a,1700 b,2000 c,2000 d,2000 e,2000 f,2000 g,2000 h,2000 i"),
                     OUTCOME_FAILED);
}

TEST(one_burst_in_the_kernel_passes_and_large_steady_growth_there_fails)
{
    assert_int_equal(gate_of("20000 f", "400 f kernel!irq,19600 f"), OUTCOME_PASSED);
    BENCH(bench);
    add(&bench, DIFF_BASE, "20000 f");
    struct profile *now = add(&bench, DIFF_NEW, "0 f");
    for (int i = 0; i < 100; i++) {
        build_samples(now, 12, "f kernel!irq");
        build_samples(now, 188, "f");
    }
    assert_int_equal(gate(&bench), OUTCOME_FAILED);
}

#define QUIET "2000 a,2000 b,2000 c,2000 d,2000 e,2000 g,2000 h,2000 i,2000 j"
#define NOISY "2090 a,1910 b,2090 c,1910 d,2090 e,1910 g,2090 h,1910 i,2000 j"

TEST(growth_is_blamed_on_the_code_only_beyond_what_the_other_functions_moved)
{
    assert_int_equal(gate_of("2000 f," QUIET, "2700 f," QUIET), OUTCOME_FAILED);
    assert_int_equal(gate_of("2000 f," QUIET, "2700 f," NOISY), OUTCOME_UNDECIDED);
    assert_int_equal(gate_of("2000 f," QUIET, "4000 f," NOISY), OUTCOME_FAILED);
    assert_int_equal(gate_of("200 f," QUIET, "400 f," NOISY), OUTCOME_PASSED);
    assert_int_equal(gate_of(QUIET, "400 f," NOISY), OUTCOME_FAILED);
}

TEST(absolute_allows_a_noisy_pair_a_small_slowdown_of_everything)
{
    for (unsigned percent = 115; percent <= 200; percent += 85) {
        BENCH(bench);
        struct profile *base = add(&bench, DIFF_BASE, "0 f"), *now = add(&bench, DIFF_NEW, "0 f");
        for (unsigned i = 0; i < 10; i++) {
            AUTO_FREE char *stack = must_format("main f%u", i);
            build_samples(base, 2000, stack);
            build_samples(now, (i % 2 ? 2060 : 1940) * percent / 100, stack);
        }
        assert_ok(compare(&bench, true));
        assert_int_equal(bench.diff.outcome, percent == 200 ? OUTCOME_FAILED : OUTCOME_UNDECIDED);
    }
}

TEST(callees_that_grow_with_their_caller_are_no_sign_of_noise)
{
    assert_int_equal(
        gate_of("500 f k,500 f l,500 f m,500 f n," QUIET, "680 f k,680 f l,680 f m,680 f n," QUIET),
        OUTCOME_FAILED);
}

TEST(the_captures_that_an_undecided_gate_asks_for_decide_it)
{
    for (size_t count = 1; count <= 3; count += 2) {
        BENCH(bench);
        for (size_t i = 0; i < 2 * count; i++)
            add(&bench, i >= count, i < count ? "2000 f," QUIET : "2700 f," NOISY);
        assert_int_equal(gate(&bench), count == 1 ? OUTCOME_UNDECIDED : OUTCOME_FAILED);
        AUTO_FREE char *outcome = diff_describe_outcome(&bench.diff);
        assert_contains(outcome, count == 1 ? "About 3 captures" : "Failed");
    }
}

TEST(the_samples_that_an_undecided_gate_asks_for_decide_it)
{
    for (unsigned slower = 100; slower <= 130; slower += 30) {
        uint64_t samples = 300;
        for (int is_repeat = 0; is_repeat < 2; is_repeat++) {
            BENCH(bench);
            AUTO_FREE char *rest = must_format("%u g", (unsigned)(samples * 9 / 10));
            build_samples(add(&bench, DIFF_BASE, rest), samples / 10, "f");
            build_samples(add(&bench, DIFF_NEW, rest), samples * slower / 1000, "f");
            assert_int_equal(gate(&bench), !is_repeat      ? OUTCOME_UNDECIDED
                                           : slower == 100 ? OUTCOME_PASSED
                                                           : OUTCOME_FAILED);
            samples = bench.diff.needed_samples;
        }
    }
}

TEST(lost_samples_and_unlike_events_do_not_pass_for_a_faster_run)
{
    for (int absolute = 0; absolute < 2; absolute++) {
        BENCH(bench);
        add(&bench, DIFF_BASE, "2000 f,8000 g");
        profile_add_loss(add(&bench, DIFF_NEW, "2000 f,8000 g"), "ring_overflow", 2000);
        assert_ok(compare(&bench, absolute));
        assert_int_equal(bench.diff.outcome, absolute ? OUTCOME_UNDECIDED : OUTCOME_PASSED);
    }
    for (int faults = 0; faults < 2; faults++) {
        BENCH(bench);
        add(&bench, DIFF_BASE, "2000 f,8000 g");
        add(&bench, DIFF_NEW, "2000 f,8000 g")->events.items[0] =
            (struct profile_event){.name = faults ? "page-faults" : "cycles", .unit = "events"};
        assert_int_equal(gate(&bench), faults ? OUTCOME_UNDECIDED : OUTCOME_PASSED);
    }
}

TEST(one_long_sample_is_not_taken_for_many)
{
    BENCH(bench);
    add(&bench, DIFF_BASE, "2000 f,18000 g");
    build_samples_like(add(&bench, DIFF_NEW, "2000 f,18000 g"), 1, "f",
                       (struct profile_sample){.period = 600000000});
    gate(&bench);
    assert_string_equal(verdict(&bench, "f"), "unchanged");
}

TEST(a_caller_is_blamed_only_for_growth_that_no_callee_explains)
{
    BENCH(bench);
    add(&bench, DIFF_BASE, "2000 main a a spin,14000 main b spin,2000 main c d");
    add(&bench, DIFF_NEW, "2800 main a a spin,14000 main b spin,2800 main c d");
    assert_int_equal(gate(&bench), OUTCOME_FAILED);
    assert_int_equal(find(&bench, "a")->total.amounts[DIFF_NEW].samples, 2800);
    assert_string_equal(verdict(&bench, "a"), "regressed");
    assert_string_equal(verdict(&bench, "c"), "inherited");
    assert_string_equal(verdict(&bench, "d"), "regressed");
    assert_string_equal(verdict(&bench, "main"), "unchanged");
    assert_int_equal(diff_flagged(&bench.diff), 2);
}

TEST(stacks_that_are_no_longer_cut_are_no_growth)
{
    BENCH(bench);
    build_samples_like(add(&bench, DIFF_BASE, "10000 main f"), 10000, "f",
                       (struct profile_sample){.end = STACK_WINDOW_TOO_SMALL});
    add(&bench, DIFF_NEW, "20000 main f");
    assert_int_equal(gate(&bench), OUTCOME_PASSED);
    assert_warned(&bench, 0, "cut stacks: 50.0% against 0.0%");
}

TEST(absolute_compares_the_mean_time_of_a_capture)
{
    for (unsigned slower = 0; slower < 2; slower++) {
        BENCH(bench);
        add(&bench, DIFF_BASE, "2000 f,8000 g");
        add(&bench, DIFF_NEW, slower ? "3000 f,12000 g" : "2000 f,8000 g");
        add(&bench, DIFF_NEW, slower ? "3000 f,12000 g" : "2000 f,8000 g");
        assert_ok(compare(&bench, true));
        assert_int_equal(bench.diff.outcome, slower ? OUTCOME_FAILED : OUTCOME_PASSED);
        assert_true(find(&bench, "f")->self.values[DIFF_NEW] == (slower ? 3e9 : 2e9));
    }
}

static void rename_function(struct profile *profile, const char *from, const char *to)
{
    vector_for_each (function, &profile->functions) {
        if (!strcmp(function->name, from))
            function->name = profile_string(profile, to);
    }
}

TEST(a_function_matches_across_files_inlining_and_build_hashes)
{
    BENCH(bench);
    add(&bench, DIFF_BASE,
        "1000 v1!f,1000 main g,1000 h,1000 a::b::h0123456789abcdef,"
        "1000 kernel!bpf_prog_0123456789abcdef_x,1000 kernel!f");
    struct profile *now = add(&bench, DIFF_NEW,
                              "1000 v2!f,1000 main>g,1000 h,1000 a::b::hfedcba9876543210,"
                              "1000 kernel!bpf_prog_fedcba9876543210_x,1000 kernel!f");
    rename_function(now, "h", "h [clone .isra.0]");
    gate(&bench);
    assert_int_equal(bench.diff.ranking.count, 7);
    const char *const names[] = {"f", "g", "h", "a::b", "bpf_prog_x"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        for (enum diff_side side = 0; side < DIFF_SIDES; side++)
            assert_int_equal(find(&bench, names[i])->self.amounts[side].samples, 1000);
    }
}

TEST(nameless_functions_match_by_address_only_within_one_build)
{
    for (uint8_t build = 0; build < 2; build++) {
        BENCH(bench);
        struct profile *base =
            add(&bench, DIFF_BASE, "1000 z.so.1!z.so.1+0x10,9000 z.so.1!z.so.1+0x20");
        struct profile *now =
            add(&bench, DIFF_NEW, "9000 z.so.2!z.so.2+0x10,1000 z.so.2!z.so.2+0x20");
        base->files.items[1].identity = identity_make(IDENTITY_BUILD_ID, "", 1);
        now->files.items[1].identity = identity_make(IDENTITY_BUILD_ID, &build, 1);
        gate(&bench);
        assert_string_equal(verdict(&bench, build ? "[unnamed in z.so]" : "z.so.1+0x10"),
                            build ? "unchanged" : "regressed");
    }
}

TEST(symbols_or_lines_on_one_side_only_make_no_new_functions)
{
    BENCH(bench);
    add(&bench, DIFF_BASE, "5000 lib!lib+0x10,5000 f");
    add(&bench, DIFF_NEW, "5000 lib!g,5000 f@f.c:1>h@f.c:2")->files.items[1].symbols = SYMBOLS_FULL;
    assert_int_equal(gate(&bench), OUTCOME_PASSED);
    assert_string_equal(verdict(&bench, "[all of lib]"), "unchanged");
    assert_warned(&bench, 0, "symbols of lib");
}

TEST(differences_in_event_device_frequency_and_temperature_are_warned_of)
{
    for (int far = 0; far < 2; far++) {
        BENCH(bench);
        for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
            struct profile *profile = add(&bench, side, "10 f");
            profile->events.items[0].name = side && far ? "task-clock" : "cpu-clock";
            profile_set_pair(profile, &profile->recording.device, "model", side && far ? "B" : "A");
            profile_set_pair(profile, &profile->recording.device, "boot_id", side ? "1" : "2");
            profile_add_reading(profile, "cpu", "kHz",
                                2000000 - (int)side * (far ? 500000 : 20000));
            profile_add_reading(profile, "soc", "millicelsius",
                                40000 + side * (far ? 30000 : 2000));
        }
        gate(&bench);
        assert_int_equal(bench.diff.warnings.count, far ? 4 : 0);
        if (!far)
            continue;
        assert_warned(&bench, 0, "event: cpu-clock against task-clock");
        assert_warned(&bench, 1, "device: model A against B");
        assert_warned(&bench, 2, "frequency: cpu ran at 2000 MHz against 1500 MHz");
        assert_warned(&bench, 3, "temperature: soc was at 40.0 C against 70.0 C");
    }
}

TEST(losses_and_a_failed_command_are_warned_of)
{
    BENCH(bench);
    profile_add_loss(add(&bench, DIFF_BASE, "100 f"), "ring_overflow", 5);
    struct profile_recording *recording = &add(&bench, DIFF_NEW, "100 f")->recording;
    recording->has_exit_status = true;
    recording->exit_status = 139;
    gate(&bench);
    assert_warned(&bench, 0, "lost 5 samples");
    assert_warned(&bench, 1, "status 139");
}

TEST(events_that_cannot_be_added_or_compared_are_refused)
{
    for (int one_side = 0; one_side < 2; one_side++) {
        BENCH(bench);
        add(&bench, DIFF_BASE, "10 f");
        if (one_side)
            add(&bench, DIFF_NEW, "10 f");
        add(&bench, DIFF_NEW, "10 f")->events.items[0] =
            (struct profile_event){.name = "cycles", .unit = "cycles"};
        assert_error(compare(&bench, true), one_side ? "cannot add" : "units differ");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(growth_fails_only_when_it_is_both_large_and_significant),
        cmocka_unit_test(scores_agree_with_the_normal_table_and_a_test_of_two_proportions),
        cmocka_unit_test(the_same_growth_is_chance_among_many_functions),
        cmocka_unit_test(few_samples_are_undecided_unless_they_already_prove_growth),
        cmocka_unit_test(a_new_function_fails_once_it_reaches_the_threshold),
        cmocka_unit_test(growth_within_the_spread_of_the_captures_does_not_fail),
        cmocka_unit_test(one_pair_in_which_all_functions_move_is_taken_for_noisy),
        cmocka_unit_test(one_burst_in_the_kernel_passes_and_large_steady_growth_there_fails),
        cmocka_unit_test(growth_is_blamed_on_the_code_only_beyond_what_the_other_functions_moved),
        cmocka_unit_test(absolute_allows_a_noisy_pair_a_small_slowdown_of_everything),
        cmocka_unit_test(callees_that_grow_with_their_caller_are_no_sign_of_noise),
        cmocka_unit_test(the_captures_that_an_undecided_gate_asks_for_decide_it),
        cmocka_unit_test(the_samples_that_an_undecided_gate_asks_for_decide_it),
        cmocka_unit_test(lost_samples_and_unlike_events_do_not_pass_for_a_faster_run),
        cmocka_unit_test(one_long_sample_is_not_taken_for_many),
        cmocka_unit_test(a_caller_is_blamed_only_for_growth_that_no_callee_explains),
        cmocka_unit_test(stacks_that_are_no_longer_cut_are_no_growth),
        cmocka_unit_test(absolute_compares_the_mean_time_of_a_capture),
        cmocka_unit_test(a_function_matches_across_files_inlining_and_build_hashes),
        cmocka_unit_test(nameless_functions_match_by_address_only_within_one_build),
        cmocka_unit_test(symbols_or_lines_on_one_side_only_make_no_new_functions),
        cmocka_unit_test(differences_in_event_device_frequency_and_temperature_are_warned_of),
        cmocka_unit_test(losses_and_a_failed_command_are_warned_of),
        cmocka_unit_test(events_that_cannot_be_added_or_compared_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
