#include "host/resolve/keep_best.h"
#include "tests/unit/host/profile/builder.h"
#include "tests/unit/unit.h"

/* Frames at these addresses, root first. A name of NULL leaves its frame unnamed. */
static void add_sample(struct profile *profile, enum file_symbols symbols, enum stack_end end,
                       const char *const *names, size_t first, size_t count)
{
    uint32_t file = profile_intern_file(profile, FILE_USER, "/opt/app", NULL), stack = 0;
    profile->files.items[file].symbols = symbols;
    for (size_t i = first; i < first + count; i++) {
        uint64_t start = 0x100 * (i + 1);
        uint32_t frame = profile_intern_frame(profile, file, start + 4, start + 4, false);
        if (symbols != SYMBOLS_NONE)
            profile_name_frame(profile, frame, start, &(struct profile_name){.function = names[i]},
                               1);
        stack = profile_intern_stack(profile, stack, frame);
    }
    samples_add(&profile->samples, (struct profile_sample){.time = 1, .stack = stack, .end = end});
}

static void assert_stack(const struct profile *profile, const char *expected, enum stack_end end)
{
    AUTO_BUFFER struct buffer text = {0};
    for (uint32_t node = sample_at(profile, 0).stack; node;
         node = profile->stacks.items[node].parent) {
        const struct profile_frame *frame =
            &profile->frames.items[profile->stacks.items[node].frame];
        buffer_printf(
            &text, "%s<",
            profile->functions.items[profile_frame_locations(profile, frame)->function].name);
    }
    assert_string_equal(buffer_string(&text), expected);
    assert_int_equal(sample_at(profile, 0).end, end);
}

static const char *const stored_names[] = {"main", "guess", "leaf"};

#define STORED(name)                                                                               \
    PROFILE(name);                                                                                 \
    add_sample(&(name), SYMBOLS_FULL, STACK_COMPLETE, stored_names, 0, 3)

TEST(with_the_file_at_hand_a_shorter_stack_and_a_missing_name_replace_the_stored_ones)
{
    STORED(old);
    PROFILE(fresh);
    add_sample(&fresh, SYMBOLS_FULL, STACK_BAD_FRAME, (const char *[]){NULL, NULL, "leaf"}, 1, 2);
    assert_true(keep_best(&fresh, &old, NULL, &(struct pipeline_options){0}));
    assert_stack(&fresh, "leaf<app+0x200<", STACK_BAD_FRAME);
}

TEST(without_the_file_the_stored_stack_and_names_are_kept)
{
    STORED(old);
    PROFILE(fresh);
    add_sample(&fresh, SYMBOLS_NONE, STACK_FILE_MISSING, NULL, 2, 1);
    assert_true(keep_best(&fresh, &old, NULL, &(struct pipeline_options){0}));
    assert_stack(&fresh, "leaf<guess<main<", STACK_COMPLETE);
}

TEST(with_a_stripped_copy_the_stored_names_are_kept)
{
    STORED(old);
    PROFILE(fresh);
    add_sample(&fresh, SYMBOLS_DYNAMIC, STACK_COMPLETE, (const char *[]){"main", NULL, NULL}, 0, 3);
    assert_true(keep_best(&fresh, &old, NULL, &(struct pipeline_options){0}));
    assert_stack(&fresh, "leaf<guess<main<", STACK_COMPLETE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            with_the_file_at_hand_a_shorter_stack_and_a_missing_name_replace_the_stored_ones),
        cmocka_unit_test(without_the_file_the_stored_stack_and_names_are_kept),
        cmocka_unit_test(with_a_stripped_copy_the_stored_names_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
