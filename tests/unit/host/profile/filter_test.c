#include "host/profile/filter.h"
#include "tests/unit/host/profile/builder.h"
#include "tests/unit/unit.h"

#define NAMES(...)                                                                                 \
    {                                                                                              \
        (const char *[]){__VA_ARGS__}, ARRAY_SIZE(((const char *[]){__VA_ARGS__})), 0              \
    }

/* The counts are powers of two, so their sum tells which kinds of sample passed. */
static void fill(struct profile *profile)
{
    uint32_t worker = profile_intern_thread(profile, 10, 12, "app", "worker-1");
    uint32_t shell = profile_intern_thread(profile, 20, 20, "sh", "sh");
    uint16_t faults = profile_add_event(profile, "faults", "", false);
    build_samples(profile, 1, "main parse(int)@/src/parse.c:7>next@/src/lex.h:2 libc.so!memchr");
    build_samples_like(profile, 2, "main operator[]", (struct profile_sample){.thread = worker});
    build_samples_like(profile, 4, "libc.so!read", (struct profile_sample){.thread = shell});
    build_samples_like(profile, 8, "main parse(int)@/src/parse.c:70",
                       (struct profile_sample){.event = faults});
}

static void count_warning(void *context, const char *message)
{
    assert_non_null(strstr(message, "matches"));
    ++*(int *)context;
}

static size_t count_passing(struct profile_filter filter)
{
    PROFILE(profile);
    fill(&profile);
    int warnings = 0;
    assert_ok(
        profile_filter_apply(&profile, &filter, &(struct warning_sink){count_warning, &warnings}));
    assert_int_equal(warnings, !profile.samples.count);
    return profile.samples.count;
}
#define PASSING(...) count_passing((struct profile_filter){__VA_ARGS__})

TEST(processes_and_threads_match_by_name_pattern_or_number)
{
    assert_int_equal(PASSING(.processes = NAMES("app")), 1 + 2 + 8);
    assert_int_equal(PASSING(.processes = NAMES("20")), 4);
    assert_int_equal(PASSING(.threads = NAMES("worker*", "20")), 2 + 4);
    assert_int_equal(PASSING(.threads = NAMES("worker")), 0);
}

TEST(code_matches_anywhere_in_the_stack)
{
    assert_int_equal(PASSING(.files = NAMES("libc.so")), 1 + 4);
    assert_int_equal(PASSING(.files = NAMES("/opt/app")), 1 + 2 + 8);
    assert_int_equal(PASSING(.functions = NAMES("parse")), 1 + 8);
    assert_int_equal(PASSING(.functions = NAMES("next", "operator[]")), 1 + 2);
    assert_int_equal(PASSING(.sources = NAMES("src/parse.c")), 1 + 8);
    assert_int_equal(PASSING(.sources = NAMES("parse.c:7")), 1);
    assert_int_equal(PASSING(.sources = NAMES("arse.c")), 0);
}

TEST(different_filters_must_all_hold)
{
    assert_int_equal(PASSING(.events = NAMES("cpu-clock"), .functions = NAMES("main")), 1 + 2);
}

TEST(time_counts_from_the_start_whatever_else_is_filtered)
{
    assert_int_equal(PASSING(.time = {true, 1000000, 3000000}), 2);
    assert_int_equal(PASSING(.events = NAMES("faults"), .time = {true, 0, 8000000}), 1);
}

TEST(an_event_that_was_not_recorded_is_an_error_that_lists_the_others)
{
    PROFILE(profile);
    fill(&profile);
    struct profile_filter filter = {.events = NAMES("cycles")};
    assert_error(profile_filter_apply(&profile, &filter, NULL), "has cpu-clock, faults");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(processes_and_threads_match_by_name_pattern_or_number),
        cmocka_unit_test(code_matches_anywhere_in_the_stack),
        cmocka_unit_test(different_filters_must_all_hold),
        cmocka_unit_test(time_counts_from_the_start_whatever_else_is_filtered),
        cmocka_unit_test(an_event_that_was_not_recorded_is_an_error_that_lists_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
