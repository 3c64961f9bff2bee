/* The fuzz targets without libFuzzer: their seeds, a few changes to those, and every old finding.
 */
#include <glob.h>
#include <stdio.h>

#include "shared/base/file.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/repeats.h"

enum { CHANGED_COPIES = 20, HANG_SECONDS = 120 };

/* From an allocation of its own size, so that a read past its end is caught. */
static size_t run_exactly(const struct fuzz_target *target, const struct buffer *input)
{
    AUTO_FREE void *exact = must_memdup(input->bytes, input->size);
    alarm(HANG_SECONDS);
    return fuzz_run(target, exact, input->size);
}

static void replay_findings(const struct fuzz_target *target)
{
    AUTO_FREE char *pattern = must_format("%s/%s/*", FINDINGS, target->name);
    AUTO(globfree) glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_BUFFER struct buffer input = {0};
        assert_ok(file_read(found.gl_pathv[i], target->max_size, &input));
        print_message("%s\n", basename(found.gl_pathv[i]));
        run_exactly(target, &input);
    }
}

static void seeds_give_results_and_damage_breaks_no_promise(void **state)
{
    const struct fuzz_target *target = *state;
    AUTO(seed_list_deinit) seed_list seeds = {0};
    target->seed(&seeds);
    vector_for_each (seed, &seeds) {
        assert_in_range(seed->size, 1, target->max_size);
        assert_int_not_equal(run_exactly(target, seed), 0);
    }
    uint64_t random = 1;
    for (size_t i = 0; i < CHANGED_COPIES; i++) {
        struct buffer *seed = &seeds.items[i % seeds.count];
        seed->bytes[next_random(&random) % seed->size] ^= 1 << next_random(&random) % 8;
        run_exactly(target, seed);
    }
    replay_findings(target);
}

int main(void)
{
    const struct CMUnitTest repeats[] = {
        cmocka_unit_test(only_the_first_symbol_table_of_generated_code_is_read),
        cmocka_unit_test(the_search_for_a_jit_descriptor_gives_up_among_decoys),
        cmocka_unit_test(events_that_share_one_list_of_ids_are_refused),
    };
    AUTO_VECTOR VECTOR(struct CMUnitTest) tests = {0};
    memcpy(vector_splice(&tests, 0, 0, ARRAY_SIZE(repeats)), repeats, sizeof(repeats));
    for (const struct fuzz_target *const *target = fuzz_targets; *target; target++)
        vector_push(&tests, (struct CMUnitTest){.name = (*target)->name,
                                                .test_func =
                                                    seeds_give_results_and_damage_breaks_no_promise,
                                                .initial_state = (void *)*target});
    return _cmocka_run_group_tests("fuzz", tests.items, tests.count, NULL, NULL);
}
