/* Hand-made ARM64 stacks of frame records in generated code, which needs no file. */
#include "host/unwind/walk.h"
#include "tests/unit/unit.h"

enum { CODE = 0x10000, STACK = 0x700000, FP = 29, FRAMES = 3 };

struct scene {
    uint64_t words[2 * FRAMES];
    struct sample_event sample;
    uint64_t address_mask;
    struct walk walk;
};

/* Frame n returns to CODE + 16 * (n + 1), signed in all the bits above the address. */
static struct scene *scene_create(unsigned address_bits, bool sieved)
{
    struct scene *scene = must_calloc(1, sizeof(*scene));
    scene->address_mask = (UINT64_C(1) << address_bits) - 1;
    for (uint64_t i = 0; i < FRAMES; i++) {
        scene->words[2 * i] = STACK + 16 * (i + 1);
        scene->words[2 * i + 1] =
            (CODE + 16 * (i + 1)) | (sieved ? 0 : 0x2a7fffffffffffff & ~scene->address_mask);
    }
    struct snapshot *snapshot = &scene->sample.snapshot;
    *snapshot = (struct snapshot){.arch = ARCH_ARM64,
                                  .sieved = sieved,
                                  .end = SNAPSHOT_AT_WINDOW,
                                  .stack = (void *)scene->words,
                                  .stack_size = sizeof(scene->words)};
    registers_set(&snapshot->registers, FP, STACK);
    registers_set(&snapshot->registers, registers_sp(ARCH_ARM64), STACK);
    registers_set(&snapshot->registers, registers_pc(ARCH_ARM64), CODE);
    return scene;
}

static void assert_walk(struct scene *scene, size_t frames, enum stack_end end)
{
    struct code_file file = {.path = "//anon"};
    struct process process = {.code_version = 1};
    address_space_map(&process.code, &(struct mapping){CODE, CODE + 0x1000, 0, &file});
    struct jit *jit = jit_create(NULL, &(struct warning_sink){0});
    struct walk_input input = {.sites = sites_create(jit),
                               .scope = {.arch = arch_backend_of(ARCH_ARM64), .process = &process},
                               .target = {.address_mask = scene->address_mask},
                               .sample = &scene->sample};
    walk_stack(&input, &scene->walk);
    assert_int_equal(scene->walk.end, end);
    assert_int_equal(scene->walk.count, frames);
    for (size_t i = 0; i < frames; i++)
        assert_int_equal(scene->walk.frames[i].site->runtime_address, CODE + 16 * i);
    sites_destroy(input.sites);
    jit_destroy(jit);
    address_space_deinit(&process.code);
}

TEST(signatures_are_stripped_from_39_and_48_bit_addresses)
{
    AUTO_FREE struct scene *narrow = scene_create(39, false), *wide = scene_create(48, false);
    assert_walk(narrow, FRAMES + 1, STACK_WINDOW_TOO_SMALL);
    assert_walk(wide, FRAMES + 1, STACK_WINDOW_TOO_SMALL);
}

TEST(a_snapshot_that_ends_early_gives_the_kernels_reason)
{
    AUTO_FREE struct scene *scene = scene_create(48, true);
    scene->sample.snapshot.end = SNAPSHOT_AT_UNREADABLE;
    scene->sample.snapshot.stack_size = 16;
    assert_walk(scene, 2, STACK_PAGE_UNREADABLE);
}

TEST(a_withheld_return_address_is_never_the_root)
{
    AUTO_FREE struct scene *scene = scene_create(48, true);
    scene->words[3] = 0;
    assert_walk(scene, 2, STACK_NO_FRAME_RECORD);
}

TEST(a_return_address_into_no_known_mapping_cuts_the_stack)
{
    AUTO_FREE struct scene *scene = scene_create(48, false);
    scene->words[3] = 0x5550000;
    assert_walk(scene, 2, STACK_NO_FRAME_RECORD);
}

TEST(a_frame_record_that_points_at_itself_is_not_repeated)
{
    AUTO_FREE struct scene *scene = scene_create(48, true);
    scene->words[2] = STACK + 16;
    assert_walk(scene, 3, STACK_NO_FRAME_RECORD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signatures_are_stripped_from_39_and_48_bit_addresses),
        cmocka_unit_test(a_snapshot_that_ends_early_gives_the_kernels_reason),
        cmocka_unit_test(a_withheld_return_address_is_never_the_root),
        cmocka_unit_test(a_return_address_into_no_known_mapping_cuts_the_stack),
        cmocka_unit_test(a_frame_record_that_points_at_itself_is_not_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
