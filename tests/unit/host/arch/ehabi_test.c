/* The assembler encodes each frame from directives, or from opcodes as the EHABI lists them. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/arch/backend.h"
#include "host/elf/elf_file.h"
#include "host/objects/object_store.h"
#include "shared/base/buffer.h"
#include "tests/unit/unit.h"

#define LR_THEN ".save {lr}; .unwind_raw 0, "

static const struct {
    const char *directives, *rule;
} entries[] = {
    {".save {r4, lr}", "r13+8 r4@-8 r14@-4"},
    {".save {r4, lr}", "r13+8 r4@-8 r14@-4"}, /* which the linker merges into the one before */
    {".save {r4-r7, lr}; .pad #256", "r13+276 r4@-20 r5@-16 r6@-12 r7@-8 r14@-4"},
    {".save {r5, r11, lr}; .pad #40000", "r13+40012 r5@-12 r11@-8 r14@-4"},
    {".save {r0-r3}; .save {r3, lr}", "r13+24 r14@-20"},
    {".save {lr}; .save {r4, r5}", "r13+12 r4@-12 r5@-8 r14@-4"},
    {".save {r7, lr}; .pad #16; .setfp r7, sp, #8", "r7+16 r7@-8 r14@-4"},
    {".save {fp, lr}; .setfp fp, sp, #4; .pad #64", "r11+4 r11@-8 r14@-4"},
    {".save {lr}; .vsave {d8-d10}", "r13+28 r14@-4"},
    {".save {lr}; .vsave {d16-d17}; .vsave {d0}", "r13+28 r14@-4"},
    {LR_THEN "0xb3, 0x12", "r13+32 r14@-4"},
    {LR_THEN "0xb9", "r13+24 r14@-4"},
    {LR_THEN "0xd2", "r13+28 r14@-4"},
    {LR_THEN "0xc1", "r13+20 r14@-4"},
    {LR_THEN "0xc6, 0x23", "r13+36 r14@-4"},
    {LR_THEN "0xc7, 0x05", "r13+12 r14@-4"},
    {".save {r4, pc}", "r13+8 r4@-8 r14@-4"},
    {".save {fp, sp, lr}; .setfp fp, sp, #12", "r11-8 r11@-4 r13@0 r14@4"},
    {".personalityindex 1; .save {r4, lr}; .pad #8", "r13+16 r4@-8 r14@-4"},
    {".personalityindex 2; .save {r6, lr}; .vsave {d8}; .pad #2000", "r13+2016 r6@-8 r14@-4"},
    {".personality routine; .save {r4, lr}; .handlerdata; .word -1", "r13+8 r4@-8 r14@-4"},
    {".personality routine; .save {r8, lr}; .vsave {d9}; .pad #600", "r13+616 r8@-8 r14@-4"},
    {".cantunwind", ""},
    {".pad #8", ""},            /* a caller that has not saved lr */
    {LR_THEN "0x80, 0x00", ""}, /* refuses */
    {LR_THEN "0x9d", ""},       /* reserved */
    {LR_THEN "0xb1, 0x10", ""}, /* spare */
    {LR_THEN "0xb4", ""},       /* spare */
    {LR_THEN "0xd8", ""},       /* spare */
    {LR_THEN "0xc9, 0xf1", ""}, /* past d15 */
    {LR_THEN "0x7f", ""},       /* a frame below sp */
};

enum { TEXT = 0x20000, SPACING = 16, CALL_SIZE = 4 };

static int build_entries(void **state)
{
    char path[] = "/tmp/farstack-ehabi-XXXXXX", command[256];
    close(mkstemp(path));
    snprintf(command, sizeof(command),
             "arm-linux-gnueabihf-gcc -nostdlib -static -Wl,-Ttext=%#x,-e0 -x assembler - -o %s",
             TEXT, path);
    FILE *source = popen(command, "w"); /* NOLINT(cert-env33-c) */
    assert_non_null(source);
    fputs(".syntax unified; .thumb; .fpu vfpv3\n", source);
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
        fprintf(source, ".text; .balign %d; .fnstart; bl routine; udf #0; %s; .fnend\n", SPACING,
                entries[i].directives);
    for (int i = 0; i <= 2; i++)
        fprintf(source, ".text; .globl __aeabi_unwind_cpp_pr%d; __aeabi_unwind_cpp_pr%d:\n", i, i);
    fputs("routine: udf #0\n", source);
    assert_int_equal(pclose(source), 0);
    assert_ok(elf_file_open(path, (struct elf_file **)state));
    return unlink(path);
}

static int free_entries(void **state)
{
    elf_file_destroy(*state);
    return 0;
}

static struct object_store *new_store(void)
{
    static const struct object_search search = {0};
    struct object_store *store = NULL;
    assert_ok(object_store_create(&search, &store));
    return store;
}

static bool rule_after_call(struct object *object, size_t index, struct rule *rule)
{
    struct code_place place = {object, TEXT + SPACING * index + CALL_SIZE, 1, true, NULL};
    return backend_arm.rule_without_cfi(&place, rule);
}

static void assert_rule(const struct rule *rule, const char *expected)
{
    struct buffer text = {0};
    buffer_printf(&text, "r%u%+d", rule->cfa_register, rule->cfa_offset);
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (rule_saves(rule, number))
            buffer_printf(&text, " r%u@%d", number, rule->offsets[number]);
    }
    AUTO_FREE char *found = strndup((char *)text.bytes, text.size);
    buffer_deinit(&text);
    assert_string_equal(found, expected);
}

static void each_entry_gives_the_frame_that_it_was_written_for(void **state)
{
    const struct elf_file *file = *state;
    struct object_store *store = new_store();
    struct object *object = object_store_add_lone_image(store, "a", file->bytes, file->size);
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
        struct rule rule;
        if (rule_after_call(object, i, &rule))
            assert_rule(&rule, entries[i].rule);
        else if (*entries[i].rule)
            fail_msg("no rule for %s", entries[i].directives);
    }
    object_store_destroy(store);
}

static void damaged_code_and_tables_never_give_a_frame_below_sp(void **state)
{
    static const char *const names[] = {".text", ".ARM.exidx", ".ARM.extab"};
    struct elf_file *file = *state;
    struct object_store *store = new_store();
    uint64_t seed = 1;
    for (size_t round = 0; round < 200; round++) {
        struct elf_section section;
        assert_true(elf_file_find_section(file, names[round % ARRAY_SIZE(names)], &section));
        for (int i = 0; i < 4; i++)
            section.bytes[next_random(&seed) % section.header.sh_size] = next_random(&seed);
        struct object *object = object_store_add_lone_image(store, "a", file->bytes, file->size);
        for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
            struct code_place place = {object, TEXT + SPACING * i + round % 8 * 2, 0, false, NULL};
            struct rule rule;
            if (rule_after_call(object, i, &rule) || backend_arm.rule_without_cfi(&place, &rule))
                assert_true(rule.cfa_register != registers_sp(ARCH_ARM) || rule.cfa_offset >= 0);
        }
    }
    object_store_destroy(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_entry_gives_the_frame_that_it_was_written_for),
        cmocka_unit_test(damaged_code_and_tables_never_give_a_frame_below_sp),
    };
    return cmocka_run_group_tests(tests, build_entries, free_entries);
}
