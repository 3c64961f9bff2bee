/* DWARF 5, section 2.5. */
#include "host/unwind/expression.h"

#include <dwarf.h>

enum { STACK_DEPTH = 64, MAX_STEPS = 1000, ARM64_VG = 46 };

struct machine {
    const struct expression_context *context;
    struct cursor code;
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
    machine->context->state->used_vector_length |= number == ARM64_VG;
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

static uint64_t read_register_plus_offset(struct machine *machine, uint64_t number)
{
    return read_register(machine, number) + cursor_signed_varint(&machine->code);
}

/* The result of an operation that leaves one new value on the stack. */
static uint64_t compute(struct machine *machine, uint8_t atom)
{
    struct cursor *code = &machine->code;
    switch (atom) {
    /* clang-format off */
    case DW_OP_lit0 ... DW_OP_lit31: return atom - DW_OP_lit0;
    case DW_OP_const1u: return cursor_u8(code);
    case DW_OP_const1s: return (int8_t)cursor_u8(code);
    case DW_OP_const2u: return cursor_u16(code);
    case DW_OP_const2s: return (int16_t)cursor_u16(code);
    case DW_OP_const4u: return cursor_u32(code);
    case DW_OP_const4s: return (int32_t)cursor_u32(code);
    case DW_OP_const8u: case DW_OP_const8s: return cursor_u64(code);
    case DW_OP_constu: return cursor_varint(code);
    case DW_OP_consts: return cursor_signed_varint(code);
    case DW_OP_reg0 ... DW_OP_reg31: return read_register(machine, atom - DW_OP_reg0);
    case DW_OP_regx: return read_register(machine, cursor_varint(code));
    case DW_OP_breg0 ... DW_OP_breg31: return read_register_plus_offset(machine, atom - DW_OP_breg0);
    case DW_OP_bregx: return read_register_plus_offset(machine, cursor_varint(code));
    case DW_OP_dup: return pick(machine, 0);
    case DW_OP_over: return pick(machine, 1);
    case DW_OP_pick: return pick(machine, cursor_u8(code));
    case DW_OP_deref: return read_memory(machine, pop(machine), sizeof(uint64_t));
    case DW_OP_deref_size: return read_memory(machine, pop(machine), cursor_u8(code));
    case DW_OP_plus_uconst: return pop(machine) + cursor_varint(code);
    case DW_OP_neg: return -pop(machine);
    case DW_OP_not: return ~pop(machine);
    /* clang-format on */
    case DW_OP_abs: {
        uint64_t value = pop(machine);
        return as_signed(machine, value) < 0 ? -value : value;
    }
    default:
        return binary(machine, atom);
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

static void branch(struct machine *machine, bool is_taken)
{
    struct cursor *code = &machine->code;
    int16_t distance = (int16_t)cursor_u16(code);
    if (!is_taken)
        return;
    if (distance >= 0)
        cursor_take(code, distance);
    else if ((size_t)-distance <= cursor_offset(code))
        code->at += distance;
    else
        cursor_fail(code);
}

enum stack_end expression_evaluate(const struct expression_context *context, struct cursor code,
                                   uint64_t *result, bool *is_value)
{
    struct machine machine = {.context = context, .code = code, .failure = STACK_GOES_ON};
    if (context->cfa)
        push(&machine, *context->cfa);
    *is_value = false;
    for (size_t steps = 0; cursor_left(&machine.code) && machine.failure == STACK_GOES_ON;
         steps++) {
        uint8_t atom = cursor_u8(&machine.code);
        *is_value = atom == DW_OP_stack_value || atom == DW_OP_regx ||
                    (atom >= DW_OP_reg0 && atom <= DW_OP_reg31);
        if (atom == DW_OP_skip || atom == DW_OP_bra)
            branch(&machine, atom == DW_OP_skip || pop(&machine));
        else if (atom == DW_OP_drop)
            pop(&machine);
        else if (atom == DW_OP_swap || atom == DW_OP_rot)
            sink_top(&machine, atom == DW_OP_swap ? 1 : 2);
        else if (atom != DW_OP_nop && atom != DW_OP_stack_value)
            push(&machine, compute(&machine, atom));
        if (steps == MAX_STEPS || machine.code.failed)
            fail(&machine, STACK_BAD_FRAME);
    }
    *result = pick(&machine, 0);
    return machine.failure;
}
