/*
 * compare-rows FILE
 *
 * Compares the row of CFI at each byte of the file's code with libdw's. Prints the addresses at
 * which they differ, then a line with the number that agree.
 */
#include <dwarf.h>
#include <inttypes.h>

#include "host/objects/frame_tables.h"
#include "host/unwind/cfi_row.h"
#include "tests/tools/lone_object.h"

static bool is_expression(const struct cfi_cell *cell)
{
    return cell->kind == CFI_AT_EXPRESSION || cell->kind == CFI_IS_EXPRESSION;
}

/* libdw decodes an expression, so the first and the last operation stand for it. */
static bool is_same_expression(const struct cfi_cell *cell, const Dwarf_Op *ops, size_t count)
{
    return count && ops[count - 1].offset < cell->number && cell->expression[0] == ops[0].atom &&
           cell->expression[ops[count - 1].offset] == ops[count - 1].atom;
}

static bool has_same_cfa(const struct cfi_cell *cell, Dwarf_Frame *frame)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count))
        return false;
    if (is_expression(cell))
        return is_same_expression(cell, ops, count);
    return count == 1 && ops[0].atom == DW_OP_bregx && ops[0].number == cell->number &&
           (int64_t)ops[0].number2 == cell->offset;
}

/* libdw begins each of its locations with the CFA, and ends a value with DW_OP_stack_value. */
static bool has_same_register(const struct cfi_cell *cell, Dwarf_Frame *frame, unsigned number,
                              bool is_sp)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, (int)number, storage, &ops, &count))
        return false;
    bool is_value = count && ops[count - 1].atom == DW_OP_stack_value;
    switch (cell->kind) {
    case CFI_SAME:
        return !count || (is_sp && is_value && count == 2);
    case CFI_UNDEFINED:
        return !count && ops;
    case CFI_IN_REGISTER:
        return count == 1 && ops[0].atom == DW_OP_regx && ops[0].number == cell->number;
    case CFI_AT_OFFSET:
    case CFI_IS_OFFSET:
        return is_value == (cell->kind == CFI_IS_OFFSET) &&
               count == 1U + !!cell->offset + is_value && ops[0].atom == DW_OP_call_frame_cfa &&
               (!cell->offset || (int64_t)ops[1].number == cell->offset);
    default:
        return count && is_value == (cell->kind == CFI_IS_EXPRESSION) &&
               is_same_expression(cell, ops + 1, count - 1 - is_value);
    }
}

static bool is_same_row(const struct fde *fde, const struct cfi_row *row, Dwarf_Frame *frame,
                        enum arch arch)
{
    bool is_signal_frame;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
    bool same = (uint64_t)return_register == fde->cie.return_register &&
                is_signal_frame == fde->cie.is_signal_frame && has_same_cfa(&row->cfa, frame);
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (number < registers_pc(arch) || number == fde->cie.return_register)
            same &= has_same_register(&row->registers[number], frame, number,
                                      number == registers_sp(arch));
    }
    return same;
}

static void compare_at(struct object *object, Dwarf_CFI *eh_frame, Dwarf_CFI *debug_frame,
                       uint64_t address, uint64_t *agreeing)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    bool expected = !dwarf_cfi_addrframe(eh_frame, address, &frame) ||
                    !dwarf_cfi_addrframe(debug_frame, address, &frame);
    struct fde fde;
    struct cfi_row row;
    bool found = frame_tables_find(object, address, &fde) && cfi_row_at(&fde, address, &row);
    if (found != expected || (found && !is_same_row(&fde, &row, frame, object_arch(object))))
        printf("%" PRIx64 "\n", address);
    else
        *agreeing += found;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: compare-rows FILE\n", stderr);
        return 2;
    }
    struct object_store *store = lone_store_create();
    struct object *object = lone_object_open(store, argv[1]);
    Elf *elf = object_code(object);
    Dwarf_CFI *eh_frame = dwarf_getcfi_elf(elf);
    Dwarf_CFI *debug_frame = dwarf_getcfi(object_debug_frame(object));
    uint64_t agreeing = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
            continue;
        for (uint64_t offset = 0; offset < header.sh_size; offset++)
            compare_at(object, eh_frame, debug_frame, header.sh_addr + offset, &agreeing);
    }
    printf("%" PRIu64 "\n", agreeing);
    dwarf_cfi_end(eh_frame);
    object_store_destroy(store);
    return 0;
}
