/* DWARF 5, section 2.5. */
#include "host/unwind/expression.h"

#include <dwarf.h>

enum { STACK_DEPTH = 64, MAX_STEPS = 1000, ARM64_VG = 46 };

struct machine {
    const struct expression_context *context;
    uint64_t stack[STACK_DEPTH];
    size_t depth;
    enum stack_end failure;
};

static void fail(struct machine *machine, enum stack_end reason)
{
    if (machine->failure == STACK_GOES_ON)
        machine->failure = reason;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth == STACK_DEPTH)
        fail(machine, STACK_BAD_FRAME);
    else
        machine->stack[machine->depth++] =
            machine->context->stack->word_size == sizeof(value) ? value : (uint32_t)value;
}

static uint64_t pick(struct machine *machine, uint64_t index)
{
    if (index < machine->depth)
        return machine->stack[machine->depth - 1 - index];
    fail(machine, STACK_BAD_FRAME);
    return 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = pick(machine, 0);
    machine->depth -= machine->depth > 0;
    return value;
}

static int64_t as_signed(const struct machine *machine, uint64_t value)
{
    return machine->context->stack->word_size == sizeof(value) ? (int64_t)value : (int32_t)value;
}

static uint64_t read_register(struct machine *machine, uint64_t number)
{
    uint64_t value = 0;
    uint32_t vector_length = machine->context->stack->target.sve_vector_length;
    if (number == ARM64_VG && vector_length)
        return vector_length / 8;
    fail(machine, frame_register(machine->context->state, number, &value));
    return value;
}

static uint64_t read_memory(struct machine *machine, uint64_t address, uint64_t size)
{
    uint64_t value = 0;
    const struct stack_view *stack = machine->context->stack;
    fail(machine, stack_read(stack, address & stack->target.address_mask, &value));
    return size < sizeof(value) ? value & ((UINT64_C(1) << 8 * size) - 1) : value;
}

static uint64_t divide(struct machine *machine, uint8_t atom, uint64_t a, uint64_t b)
{
    if (!b) {
        fail(machine, STACK_BAD_FRAME);
        return 0;
    }
    if (atom == DW_OP_mod)
        return a % b;
    return as_signed(machine, b) == -1 ? -a
                                       : (uint64_t)(as_signed(machine, a) / as_signed(machine, b));
}

static uint64_t binary(struct machine *machine, uint8_t atom)
{
    uint64_t b = pop(machine), a = pop(machine);
    int64_t signed_a = as_signed(machine, a), signed_b = as_signed(machine, b);
    switch (atom) {
    /* clang-format off */
    case DW_OP_and: return a & b;
    case DW_OP_or: return a | b;
    case DW_OP_xor: return a ^ b;
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_div: case DW_OP_mod: return divide(machine, atom, a, b);
    case DW_OP_shl: return b < 64 ? a << b : 0;
    case DW_OP_shr: return b < 64 ? a >> b : 0;
    case DW_OP_shra: return signed_a >> (b < 64 ? b : 63);
    case DW_OP_eq: return a == b;
    case DW_OP_ne: return a != b;
    case DW_OP_lt: return signed_a < signed_b;
    case DW_OP_le: return signed_a <= signed_b;
    case DW_OP_gt: return signed_a > signed_b;
    case DW_OP_ge: return signed_a >= signed_b;
    /* clang-format on */
    default:
        fail(machine, STACK_NO_UNWIND_INFO);
        return 0;
    }
}

/* The result of an operation that leaves one new value on the stack. */
static uint64_t compute(struct machine *machine, const Dwarf_Op *op)
{
    switch (op->atom) {
    /* clang-format off */
    case DW_OP_lit0 ... DW_OP_lit31: return op->atom - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts: return op->number;
    case DW_OP_reg0 ... DW_OP_reg31: return read_register(machine, op->atom - DW_OP_reg0);
    case DW_OP_regx: return read_register(machine, op->number);
    case DW_OP_breg0 ... DW_OP_breg31: return read_register(machine, op->atom - DW_OP_breg0) + op->number;
    case DW_OP_bregx: return read_register(machine, op->number) + op->number2;
    case DW_OP_call_frame_cfa: return machine->context->cfa;
    case DW_OP_dup: return pick(machine, 0);
    case DW_OP_over: return pick(machine, 1);
    case DW_OP_pick: return pick(machine, op->number);
    case DW_OP_deref: return read_memory(machine, pop(machine), sizeof(uint64_t));
    case DW_OP_deref_size: return read_memory(machine, pop(machine), op->number);
    case DW_OP_plus_uconst: return pop(machine) + op->number;
    case DW_OP_neg: return -pop(machine);
    case DW_OP_not: return ~pop(machine);
    /* clang-format on */
    case DW_OP_abs: {
        uint64_t value = pop(machine);
        return as_signed(machine, value) < 0 ? -value : value;
    }
    default:
        return binary(machine, op->atom);
    }
}

/* Moves the top value down to that depth. */
static void sink_top(struct machine *machine, size_t depth)
{
    pick(machine, depth);
    for (size_t i = 0; i < depth && depth < machine->depth; i++) {
        uint64_t *upper = &machine->stack[machine->depth - 1 - i], value = upper[0];
        upper[0] = upper[-1];
        upper[-1] = value;
    }
}

/* The index of the operation that a branch leads to; `count` for the end. */
static size_t branch_target(const Dwarf_Op *ops, size_t count, const Dwarf_Op *branch)
{
    enum { BRANCH_SIZE = 3 };
    uint64_t offset = branch->offset + BRANCH_SIZE + (int16_t)branch->number;
    size_t index = 0;
    while (index < count && ops[index].offset != offset)
        index++;
    return index;
}

enum stack_end expression_evaluate(const struct expression_context *context, const Dwarf_Op *ops,
                                   size_t count, uint64_t *result, bool *is_value)
{
    struct machine machine = {.context = context, .failure = STACK_GOES_ON};
    *is_value = false;
    for (size_t next = 0, steps = 0; next < count && machine.failure == STACK_GOES_ON; steps++) {
        const Dwarf_Op *op = &ops[next++];
        *is_value = op->atom == DW_OP_stack_value || op->atom == DW_OP_regx ||
                    (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31);
        if (steps == MAX_STEPS)
            fail(&machine, STACK_BAD_FRAME);
        else if (op->atom == DW_OP_skip || op->atom == DW_OP_bra)
            next = op->atom == DW_OP_skip || pop(&machine) ? branch_target(ops, count, op) : next;
        else if (op->atom == DW_OP_drop)
            pop(&machine);
        else if (op->atom == DW_OP_swap || op->atom == DW_OP_rot)
            sink_top(&machine, op->atom == DW_OP_swap ? 1 : 2);
        else if (op->atom != DW_OP_nop && op->atom != DW_OP_stack_value)
            push(&machine, compute(&machine, op));
    }
    *result = pick(&machine, 0);
    return machine.failure;
}
