#include "host/pipeline/user_stacks.h"
#include "tests/unit/host/profile/builder.h"
#include "tests/unit/unit.h"

struct bench {
    struct profile profile;
    struct user_stacks stacks;
    struct site sites[26];
    struct walk walk;
};

static struct bench *bench_create(void)
{
    struct bench *bench = must_calloc(1, sizeof(*bench));
    profile_init(&bench->profile);
    for (size_t i = 0; i < ARRAY_SIZE(bench->sites); i++) {
        uint32_t frame = profile_add_frame(&bench->profile, 0, 'a' + i, 0, true);
        profile_name_frame(&bench->profile, frame, 'a' + i, NULL, 0);
        bench->sites[i].frame = 1 + frame;
    }
    return bench;
}

static void bench_destroy(struct bench **bench)
{
    profile_deinit(&(*bench)->profile);
    user_stacks_deinit(&(*bench)->stacks);
    free(*bench);
}

/* One letter for each frame, root first. The outermost is at `sp`, and each takes 16 bytes. */
static void add(struct bench *bench, uint32_t life, const char *frames, uint64_t sp,
                enum stack_end end)
{
    struct walk *walk = &bench->walk;
    walk->end = end;
    walk->count = strlen(frames);
    for (size_t i = 0; i < walk->count; i++) {
        struct site *site = &bench->sites[frames[i] - 'a'];
        walk->frames[walk->count - 1 - i] = (struct walk_frame){site, sp - 16 * i};
    }
    struct walk_result walked = walk_result_of(walk);
    uint32_t stack = user_stacks_add(&bench->stacks, &(struct frames){.profile = &bench->profile},
                                     life, &walked, true);
    samples_add(&bench->profile.samples, (struct profile_sample){.stack = stack, .end = end});
}

static void assert_sample(const struct bench *bench, size_t index, const char *frames,
                          enum stack_repair repair)
{
    const struct profile *profile = &bench->profile;
    uint32_t node = sample_at(profile, index).stack;
    for (size_t i = strlen(frames); i--; node = profile->stacks.items[node].parent)
        assert_int_equal(profile->frames.items[profile->stacks.items[node].frame].address,
                         frames[i]);
    assert_int_equal(node, PROFILE_EMPTY_STACK);
    assert_int_equal(sample_at(profile, index).repair, repair);
}

TEST(a_cut_stack_is_joined_to_an_earlier_or_a_later_whole_one)
{
    AUTO(bench_destroy) struct bench *bench = bench_create();
    add(bench, 1, "cx", 968, STACK_WINDOW_TOO_SMALL);
    add(bench, 1, "abcd", 1000, STACK_COMPLETE);
    add(bench, 1, "cy", 968, STACK_PAGE_UNREADABLE);
    joiner_repair(&bench->stacks.joiner, &bench->profile);
    assert_sample(bench, 0, "abcx", REPAIR_JOINED);
    assert_sample(bench, 1, "abcd", REPAIR_NONE);
    assert_sample(bench, 2, "abcy", REPAIR_JOINED);
}

TEST(another_sp_return_address_or_thread_is_no_match)
{
    AUTO(bench_destroy) struct bench *bench = bench_create();
    add(bench, 1, "abcd", 1000, STACK_COMPLETE);
    add(bench, 1, "cx", 952, STACK_WINDOW_TOO_SMALL);
    add(bench, 1, "ex", 968, STACK_WINDOW_TOO_SMALL);
    add(bench, 2, "cx", 968, STACK_WINDOW_TOO_SMALL);
    joiner_repair(&bench->stacks.joiner, &bench->profile);
    assert_sample(bench, 1, "cx", REPAIR_NONE);
    assert_sample(bench, 2, "ex", REPAIR_NONE);
    assert_sample(bench, 3, "cx", REPAIR_NONE);
}

TEST(an_ambiguous_match_is_not_joined)
{
    AUTO(bench_destroy) struct bench *bench = bench_create();
    add(bench, 1, "abcd", 1000, STACK_COMPLETE);
    add(bench, 1, "cx", 968, STACK_WINDOW_TOO_SMALL);
    add(bench, 1, "azcd", 1000, STACK_COMPLETE);
    add(bench, 1, "abcd", 1000, STACK_COMPLETE);
    joiner_repair(&bench->stacks.joiner, &bench->profile);
    assert_sample(bench, 1, "cx", REPAIR_NONE);
}

TEST(a_function_that_the_thread_entered_from_two_roots_is_not_joined)
{
    AUTO(bench_destroy) struct bench *bench = bench_create();
    add(bench, 1, "abcccd", 1000, STACK_COMPLETE);
    add(bench, 1, "cx", 936, STACK_WINDOW_TOO_SMALL);
    add(bench, 1, "azcy", 1000, STACK_COMPLETE); /* too shallow to disagree at that sp */
    add(bench, 2, "abcccd", 1000, STACK_COMPLETE);
    add(bench, 2, "cx", 936, STACK_WINDOW_TOO_SMALL);
    joiner_repair(&bench->stacks.joiner, &bench->profile);
    assert_sample(bench, 1, "cx", REPAIR_NONE);
    assert_sample(bench, 4, "abcccx", REPAIR_JOINED);
}

TEST(a_stack_that_two_threads_share_serves_each_at_its_own_sp)
{
    AUTO(bench_destroy) struct bench *bench = bench_create();
    add(bench, 1, "abcd", 1000, STACK_COMPLETE);
    add(bench, 1 + CACHED_STACKS, "abcd", 1000, STACK_COMPLETE);
    add(bench, 2, "abcd", 2000, STACK_COMPLETE);
    add(bench, 1 + CACHED_STACKS, "cx", 968, STACK_WINDOW_TOO_SMALL);
    add(bench, 2, "cy", 1968, STACK_WINDOW_TOO_SMALL);
    add(bench, 2, "cy", 968, STACK_WINDOW_TOO_SMALL);
    joiner_repair(&bench->stacks.joiner, &bench->profile);
    assert_sample(bench, 3, "abcx", REPAIR_JOINED);
    assert_sample(bench, 4, "abcy", REPAIR_JOINED);
    assert_sample(bench, 5, "cy", REPAIR_NONE);
}

TEST(a_thread_that_has_ended_keeps_its_joins)
{
    AUTO(bench_destroy) struct bench *bench = bench_create();
    add(bench, 1, "abcd", 1000, STACK_COMPLETE);
    add(bench, 2, "cx", 1968, STACK_WINDOW_TOO_SMALL);
    add(bench, 2, "abcd", 2000, STACK_COMPLETE);
    joiner_end_life(&bench->stacks.joiner, 2);
    joiner_repair(&bench->stacks.joiner, &bench->profile);
    assert_sample(bench, 1, "abcx", REPAIR_JOINED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_stack_is_joined_to_an_earlier_or_a_later_whole_one),
        cmocka_unit_test(another_sp_return_address_or_thread_is_no_match),
        cmocka_unit_test(an_ambiguous_match_is_not_joined),
        cmocka_unit_test(a_function_that_the_thread_entered_from_two_roots_is_not_joined),
        cmocka_unit_test(a_stack_that_two_threads_share_serves_each_at_its_own_sp),
        cmocka_unit_test(a_thread_that_has_ended_keeps_its_joins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
