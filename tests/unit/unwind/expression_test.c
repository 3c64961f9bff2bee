#include <dwarf.h>

#include "host/unwind/expression.h"
#include "tests/unit/unit.h"

enum { SP = 7, RIP = 16, STACK = 0x7000 };

static enum stack_end evaluate(const Dwarf_Op *ops, size_t count, uint64_t pc, uint64_t *result)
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
    return expression_evaluate(&(struct expression_context){&stack, &frame, 0}, ops, count, result,
                               &is_value);
}

#define OP(name)                                                                                   \
    {                                                                                              \
        .atom = DW_OP_##name                                                                       \
    }
#define OP1(name, operand)                                                                         \
    {                                                                                              \
        .atom = DW_OP_##name, .number = (operand)                                                  \
    }
#define EVALUATE(pc, result, ...)                                                                  \
    evaluate((Dwarf_Op[]){__VA_ARGS__}, ARRAY_SIZE(((Dwarf_Op[]){__VA_ARGS__})), pc, result)

TEST(the_x86_plt_expression_counts_the_push)
{
    for (uint64_t pc = 0x1020; pc < 0x1030; pc++) {
        uint64_t cfa;
        assert_int_equal(EVALUATE(pc, &cfa, OP1(breg7, 8), OP(breg16), OP(lit15), OP(and),
                                  OP(lit11), OP(ge), OP(lit3), OP(shl), OP(plus)),
                         STACK_GOES_ON);
        assert_int_equal(cfa, STACK + (pc < 0x102b ? 8 : 16));
    }
}

TEST(a_scalable_frame_takes_the_vector_length_of_the_device)
{
    uint64_t cfa;
    assert_int_equal(EVALUATE(0, &cfa, OP(breg7), OP1(bregx, 46), OP(lit8), OP(mul), OP(plus)),
                     STACK_GOES_ON);
    assert_int_equal(cfa, STACK + 32);
}

TEST(a_load_says_why_it_cannot_be_made)
{
    uint64_t value;
    assert_int_equal(EVALUATE(0, &value, OP1(breg7, 16), OP(deref)), STACK_GOES_ON);
    assert_int_equal(value, 0x3333);
    assert_int_equal(EVALUATE(0, &value, OP1(breg7, 8), OP(deref)), STACK_WORD_WITHHELD);
    assert_int_equal(EVALUATE(0, &value, OP1(breg7, 24), OP(deref)), STACK_WINDOW_TOO_SMALL);
    assert_int_equal(EVALUATE(0, &value, OP(breg3)), STACK_WORD_WITHHELD);
}

TEST(rot_moves_the_top_to_third_place)
{
    uint64_t value;
    assert_int_equal(
        EVALUATE(0, &value, OP(lit1), OP(lit2), OP(lit9), OP(rot), OP(minus), OP(minus)),
        STACK_GOES_ON);
    assert_int_equal(value, 9 - (1 - 2));
}

TEST(a_broken_expression_is_a_bad_frame)
{
    uint64_t value;
    assert_int_equal(EVALUATE(0, &value, OP(plus)), STACK_BAD_FRAME);
    assert_int_equal(EVALUATE(0, &value, OP(lit1), OP(lit0), OP(div)), STACK_BAD_FRAME);
    assert_int_equal(EVALUATE(0, &value, OP1(skip, (uint64_t)-3)), STACK_BAD_FRAME);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_x86_plt_expression_counts_the_push),
        cmocka_unit_test(a_scalable_frame_takes_the_vector_length_of_the_device),
        cmocka_unit_test(a_load_says_why_it_cannot_be_made),
        cmocka_unit_test(rot_moves_the_top_to_third_place),
        cmocka_unit_test(a_broken_expression_is_a_bad_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
