#include <dwarf.h>

#include "host/unwind/expression.h"
#include "tests/unit/unit.h"

enum { SP = 7, RIP = 16, STACK = 0x7000 };

static enum stack_end evaluate(const uint8_t *code, size_t size, uint64_t pc, uint64_t *result)
{
    static const uint64_t words[] = {0x1111, 0, 0x3333};
    struct stack_view stack = {.bytes = (const void *)words,
                               .start = STACK,
                               .size = sizeof(words),
                               .word_size = 8,
                               .sieved = true,
                               .past_the_end = STACK_WINDOW_TOO_SMALL,
                               .target = {UINT64_MAX, 32}};
    struct frame_state frame = {.missing = STACK_WORD_WITHHELD};
    registers_set(&frame.registers, SP, STACK);
    registers_set(&frame.registers, RIP, pc);
    bool is_value;
    return expression_evaluate(&(struct expression_context){&stack, &frame, NULL},
                               cursor_over(code, size), result, &is_value);
}

#define OP(name) DW_OP_##name
#define EVALUATE(pc, result, ...)                                                                  \
    evaluate((uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}), pc, result)

TEST(the_x86_plt_expression_counts_the_push)
{
    for (uint64_t pc = 0x1020; pc < 0x1030; pc++) {
        uint64_t cfa;
        assert_int_equal(EVALUATE(pc, &cfa, OP(breg7), 8, OP(breg16), 0, OP(lit15), OP(and),
                                  OP(lit11), OP(ge), OP(lit3), OP(shl), OP(plus)),
                         STACK_GOES_ON);
        assert_int_equal(cfa, STACK + (pc < 0x102b ? 8 : 16));
    }
}

TEST(a_scalable_frame_takes_the_vector_length_of_the_device)
{
    uint64_t cfa;
    assert_int_equal(EVALUATE(0, &cfa, OP(breg7), 0, OP(bregx), 46, 0, OP(lit8), OP(mul), OP(plus)),
                     STACK_GOES_ON);
    assert_int_equal(cfa, STACK + 32);
}

TEST(a_load_says_why_it_cannot_be_made)
{
    uint64_t value;
    assert_int_equal(EVALUATE(0, &value, OP(breg7), 16, OP(deref)), STACK_GOES_ON);
    assert_int_equal(value, 0x3333);
    assert_int_equal(EVALUATE(0, &value, OP(breg7), 8, OP(deref)), STACK_WORD_WITHHELD);
    assert_int_equal(EVALUATE(0, &value, OP(breg7), 24, OP(deref)), STACK_WINDOW_TOO_SMALL);
    assert_int_equal(EVALUATE(0, &value, OP(breg3), 0), STACK_WORD_WITHHELD);
}

TEST(rot_moves_the_top_to_third_place)
{
    uint64_t value;
    assert_int_equal(
        EVALUATE(0, &value, OP(lit1), OP(lit2), OP(lit9), OP(rot), OP(minus), OP(minus)),
        STACK_GOES_ON);
    assert_int_equal(value, 9 - (1 - 2));
}

TEST(constants_have_their_width_and_sign)
{
    uint64_t value;
    assert_int_equal(EVALUATE(0, &value, OP(const1s), 0xfe, OP(const2u), 0, 0x80, OP(plus),
                              OP(const4s), 0, 0, 0xff, 0xff, OP(plus), OP(consts), 0x80, 0x7f,
                              OP(plus), OP(plus_uconst), 0x81, 1),
                     STACK_GOES_ON);
    assert_int_equal(value, -2 + 0x8000 - 0x10000 - 128 + 129);
}

TEST(a_loop_counts_down)
{
    uint64_t value;
    assert_int_equal(EVALUATE(0, &value, OP(lit0), OP(lit5), OP(swap), OP(plus_uconst), 3, OP(swap),
                              OP(lit1), OP(minus), OP(dup), OP(bra), 0xf6, 0xff, OP(drop)),
                     STACK_GOES_ON);
    assert_int_equal(value, 5 * 3);
}

TEST(a_broken_expression_is_a_bad_frame)
{
    uint64_t value;
    assert_int_equal(EVALUATE(0, &value, OP(plus)), STACK_BAD_FRAME);
    assert_int_equal(EVALUATE(0, &value, OP(lit1), OP(lit0), OP(div)), STACK_BAD_FRAME);
    assert_int_equal(EVALUATE(0, &value, OP(skip), 0xfd, 0xff), STACK_BAD_FRAME);
    assert_int_equal(EVALUATE(0, &value, OP(lit1), OP(skip), 0xfb, 0xff), STACK_BAD_FRAME);
    assert_int_equal(EVALUATE(0, &value, OP(lit1), OP(skip), 1, 0), STACK_BAD_FRAME);
    assert_int_equal(EVALUATE(0, &value, OP(const4u), 1, 2, 3), STACK_BAD_FRAME);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_x86_plt_expression_counts_the_push),
        cmocka_unit_test(a_scalable_frame_takes_the_vector_length_of_the_device),
        cmocka_unit_test(a_load_says_why_it_cannot_be_made),
        cmocka_unit_test(rot_moves_the_top_to_third_place),
        cmocka_unit_test(constants_have_their_width_and_sign),
        cmocka_unit_test(a_loop_counts_down),
        cmocka_unit_test(a_broken_expression_is_a_bad_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
