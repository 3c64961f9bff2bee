/* DWARF 5, section 6.4.2. */
#include "host/unwind/cfi_row.h"

#include <dwarf.h>

/* Three instructions have an operand in their low bits. */
enum { OPERAND_BITS = 0x3f };

/* They say whether the return address is signed. Signatures are cleared in any case. */
enum { AARCH64_NEGATE_RA_STATE_WITH_PC = 0x2c, AARCH64_NEGATE_RA_STATE = 0x2d };

struct machine {
    const struct fde *fde;
    struct cursor in;
    uint64_t location;
    struct cfi_row *row;
    const struct cfi_row *initial; /* the CIE's; NULL while that runs */
    /* gcc's unwinder keeps these while an expression is in force, and assembly relies on that. */
    struct cfi_cell cfa_by_register;
    size_t depth;
    struct remembered {
        struct cfi_row row;
        struct cfi_cell cfa_by_register;
    } * remembered;
};

static uint32_t read_register_number(struct machine *machine)
{
    uint64_t number = cursor_varint(&machine->in);
    return number < UINT32_MAX ? number : UINT32_MAX;
}

static int64_t scaled(const struct machine *machine, uint64_t factored)
{
    return (int64_t)(factored * machine->fde->cie.data_alignment);
}

static struct cfi_cell read_expression(struct machine *machine, enum cfi_kind kind)
{
    uint64_t size = cursor_varint(&machine->in);
    return (struct cfi_cell){kind, size, .expression = cursor_take(&machine->in, size)};
}

static struct cfi_cell offset_cell(const struct machine *machine, enum cfi_kind kind,
                                   uint64_t factored)
{
    return (struct cfi_cell){kind, .offset = scaled(machine, factored)};
}

static struct cfi_cell read_cell(struct machine *machine, uint8_t opcode, uint32_t number)
{
    struct cursor *in = &machine->in;
    switch (opcode) {
    case DW_CFA_offset_extended:
        return offset_cell(machine, CFI_AT_OFFSET, cursor_varint(in));
    case DW_CFA_offset_extended_sf:
        return offset_cell(machine, CFI_AT_OFFSET, cursor_signed_varint(in));
    case DW_CFA_GNU_negative_offset_extended:
        return offset_cell(machine, CFI_AT_OFFSET, -cursor_varint(in));
    case DW_CFA_val_offset:
        return offset_cell(machine, CFI_IS_OFFSET, cursor_varint(in));
    case DW_CFA_val_offset_sf:
        return offset_cell(machine, CFI_IS_OFFSET, cursor_signed_varint(in));
    case DW_CFA_register:
        return (struct cfi_cell){.kind = CFI_IN_REGISTER, .number = read_register_number(machine)};
    case DW_CFA_expression:
        return read_expression(machine, CFI_AT_EXPRESSION);
    case DW_CFA_val_expression:
        return read_expression(machine, CFI_IS_EXPRESSION);
    case DW_CFA_undefined:
        return (struct cfi_cell){.kind = CFI_UNDEFINED};
    case DW_CFA_restore_extended:
        if (machine->initial && number < REGISTER_COUNT)
            return machine->initial->registers[number];
        return (struct cfi_cell){.kind = CFI_SAME};
    case DW_CFA_same_value:
        return (struct cfi_cell){.kind = CFI_SAME};
    default:
        cursor_fail(in);
        return (struct cfi_cell){.kind = CFI_SAME};
    }
}

static void set_register(struct machine *machine, uint8_t opcode, uint32_t number)
{
    struct cfi_cell cell = read_cell(machine, opcode, number);
    if (number < REGISTER_COUNT)
        machine->row->registers[number] = cell;
}

static void define_cfa(struct machine *machine, uint8_t opcode)
{
    struct cfi_cell *cell = &machine->cfa_by_register;
    bool has_register = opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf;
    if (has_register) {
        cell->kind = CFI_IN_REGISTER;
        cell->number = read_register_number(machine);
    }
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        cell->offset = (int64_t)cursor_varint(&machine->in);
    else if (opcode != DW_CFA_def_cfa_register)
        cell->offset = scaled(machine, cursor_signed_varint(&machine->in));
    if (has_register || machine->row->cfa.kind == CFI_IN_REGISTER)
        machine->row->cfa = *cell;
}

static void remember_row(struct machine *machine)
{
    if (machine->depth == CFI_MAX_REMEMBERED_ROWS) {
        cursor_fail(&machine->in);
        return;
    }
    struct remembered *top = &machine->remembered[machine->depth++];
    top->row = *machine->row;
    top->cfa_by_register = machine->cfa_by_register;
}

static void recall_row(struct machine *machine)
{
    if (!machine->depth) {
        cursor_fail(&machine->in);
        return;
    }
    const struct remembered *top = &machine->remembered[--machine->depth];
    *machine->row = top->row;
    machine->cfa_by_register = top->cfa_by_register;
}

static void advance(struct machine *machine, uint64_t factored)
{
    machine->location += factored * machine->fde->cie.code_alignment;
}

static void run_instruction(struct machine *machine)
{
    uint8_t opcode = cursor_u8(&machine->in);
    switch (opcode) {
    case DW_CFA_advance_loc ... DW_CFA_advance_loc | OPERAND_BITS:
        advance(machine, opcode & OPERAND_BITS);
        break;
    case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
        advance(machine, cursor_uint(&machine->in, 1U << (opcode - DW_CFA_advance_loc1)));
        break;
    case DW_CFA_set_loc:
        machine->location = fde_read_address(machine->fde, &machine->in);
        break;
    case DW_CFA_offset ... DW_CFA_offset | OPERAND_BITS:
        set_register(machine, DW_CFA_offset_extended, opcode & OPERAND_BITS);
        break;
    case DW_CFA_restore ... DW_CFA_restore | OPERAND_BITS:
        set_register(machine, DW_CFA_restore_extended, opcode & OPERAND_BITS);
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        define_cfa(machine, opcode);
        break;
    case DW_CFA_def_cfa_expression:
        machine->row->cfa = read_expression(machine, CFI_IS_EXPRESSION);
        break;
    case DW_CFA_remember_state:
        remember_row(machine);
        break;
    case DW_CFA_restore_state:
        recall_row(machine);
        break;
    case DW_CFA_GNU_args_size:
        cursor_varint(&machine->in);
        break;
    case DW_CFA_nop:
    case AARCH64_NEGATE_RA_STATE:
    case AARCH64_NEGATE_RA_STATE_WITH_PC:
        break;
    default:
        set_register(machine, opcode, read_register_number(machine));
    }
}

static bool run(struct machine *machine, struct cursor instructions, uint64_t address)
{
    machine->in = instructions;
    machine->location = machine->fde->start;
    while (cursor_left(&machine->in) && machine->location <= address)
        run_instruction(machine);
    return !machine->in.failed;
}

bool cfi_row_at(const struct fde *fde, uint64_t address, struct cfi_row *out)
{
    struct remembered remembered[CFI_MAX_REMEMBERED_ROWS];
    struct machine machine = {.fde = fde, .row = out, .remembered = remembered};
    *out = (struct cfi_row){0};
    if (!run(&machine, fde->cie.instructions, UINT64_MAX))
        return false;
    const struct cfi_row initial = *out;
    machine.initial = &initial;
    return run(&machine, fde->instructions, address) && out->cfa.kind != CFI_SAME;
}
