/* Instructions that compilers rarely write. tests/native/test_cfi.py has libdw judge the rest. */
#include <dwarf.h>

#include "host/unwind/cfi_row.h"
#include "tests/unit/unit.h"

enum { START = 0x1000, FP = 29, LR = 30, SP = 31 };

static bool row_at(uint64_t distance, const uint8_t *bytes, size_t size, struct cfi_row *row)
{
    static const uint8_t initial[] = {DW_CFA_def_cfa, SP, 0, DW_CFA_offset | LR, 1};
    struct fde fde = {.cie = {.instructions = cursor_over(initial, sizeof(initial)),
                              .code_alignment = 4,
                              .data_alignment = -8},
                      .start = START,
                      .instructions = cursor_over(bytes, size)};
    return cfi_row_at(&fde, START + distance, row);
}

#define ROW_AT(distance, row, ...)                                                                 \
    row_at(distance, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}), row)

static void assert_cell(struct cfi_cell cell, enum cfi_kind kind, uint32_t number, int64_t offset)
{
    assert_int_equal(cell.kind, kind);
    assert_int_equal(cell.number, number);
    assert_int_equal(cell.offset, offset);
}

TEST(a_register_of_any_number_is_passed_over)
{
    struct cfi_row row;
    assert_true(ROW_AT(0, &row, DW_CFA_offset_extended, 0xff, 0xff, 0xff, 0x7f, 2, DW_CFA_undefined,
                       0x80 | LR, 0x80, 0x80, 0x80, 0x10, DW_CFA_offset | 63, 5,
                       DW_CFA_restore_extended, 72, DW_CFA_def_cfa_offset, 16));
    assert_cell(row.cfa, CFI_IN_REGISTER, SP, 16);
    assert_cell(row.registers[LR], CFI_AT_OFFSET, 0, -8);
}

TEST(signed_operands_are_scaled)
{
    struct cfi_row row;
    assert_true(ROW_AT(0, &row, DW_CFA_def_cfa_sf, FP, 0x7e, DW_CFA_offset_extended_sf, 1, 0x7f,
                       DW_CFA_GNU_negative_offset_extended, 2, 3, DW_CFA_val_offset_sf, 3, 0x7c));
    assert_cell(row.cfa, CFI_IN_REGISTER, FP, 16);
    assert_cell(row.registers[1], CFI_AT_OFFSET, 0, 8);
    assert_cell(row.registers[2], CFI_AT_OFFSET, 0, 24);
    assert_cell(row.registers[3], CFI_IS_OFFSET, 0, 32);
}

TEST(a_row_begins_at_its_address_and_restore_returns_to_the_cie)
{
    for (uint64_t distance = 0x3fc; distance <= 0x404; distance += 4) {
        struct cfi_row row;
        assert_true(ROW_AT(distance, &row, DW_CFA_offset | LR, 4, DW_CFA_advance_loc2, 0, 1,
                           DW_CFA_restore | LR));
        assert_cell(row.registers[LR], CFI_AT_OFFSET, 0, distance < 0x400 ? -32 : -8);
    }
}

TEST(the_offset_of_the_cfa_outlasts_an_expression)
{
    struct cfi_row row;
    assert_true(ROW_AT(0, &row, DW_CFA_def_cfa_offset, 32, DW_CFA_def_cfa_expression, 1, DW_OP_lit0,
                       DW_CFA_def_cfa_register, FP));
    assert_cell(row.cfa, CFI_IN_REGISTER, FP, 32);
}

TEST(remembered_rows_have_a_limit)
{
    uint8_t bytes[CFI_MAX_REMEMBERED_ROWS + 1];
    memset(bytes, DW_CFA_remember_state, sizeof(bytes));
    struct cfi_row row;
    assert_true(row_at(0, bytes, sizeof(bytes) - 1, &row));
    assert_false(row_at(0, bytes, sizeof(bytes), &row));
}

TEST(damage_spoils_only_the_rows_from_there_on)
{
    struct cfi_row row;
    assert_true(ROW_AT(0, &row, DW_CFA_advance_loc | 1, DW_CFA_restore_state));
    assert_false(ROW_AT(4, &row, DW_CFA_advance_loc | 1, DW_CFA_restore_state));
    assert_false(ROW_AT(0, &row, DW_CFA_high_user, 0));
    assert_false(ROW_AT(0, &row, DW_CFA_expression, 1, 2, DW_OP_lit0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_register_of_any_number_is_passed_over),
        cmocka_unit_test(signed_operands_are_scaled),
        cmocka_unit_test(a_row_begins_at_its_address_and_restore_returns_to_the_cie),
        cmocka_unit_test(the_offset_of_the_cfa_outlasts_an_expression),
        cmocka_unit_test(remembered_rows_have_a_limit),
        cmocka_unit_test(damage_spoils_only_the_rows_from_there_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
