/* The T32 encoding. A wide instruction has its first half on top. */
#include "host/arch/arm_code.h"

enum { AT_OFFSET = ARM_INDEXES_FIRST | ARM_ADDS };

static uint32_t pc_of(const struct code_path *path)
{
    return path->registers[ARM_PC].offset;
}

static enum path_event branch(struct code_path *path, int32_t distance)
{
    path->address = (pc_of(path) + distance) | 1;
    return PATH_GOES_ON;
}

/* From the `cmp index, #last` that guards a switch. 0 if there is none close by. */
static size_t count_cases(const struct path_search *search, const struct code_path *path,
                          unsigned index)
{
    enum { REACH = 32 };
    for (uint32_t back = 6; back <= REACH; back += 2) {
        struct cursor code = path_search_bytes(search, pc_of(path) - back);
        uint32_t first = cursor_u16(&code), second = cursor_u16(&code);
        if (index < 8 && first >> 8 == (0x28 | index))
            return (first & 0xff) + 1;
        if (first == (0xf1b0 | index) && second >> 8 == 0x0f)
            return (second & 0xff) + 1;
    }
    return 0;
}

/* A switch's table ends where its first case begins, if not sooner. */
static enum path_event fork_to_cases(struct path_search *search, const struct code_path *path,
                                     uint32_t start, unsigned size, unsigned index)
{
    enum { REACH = 1 << 18 };
    struct cursor table = path_search_bytes(search, start);
    /* Other data may follow a table, so without a count only its first entry is sure. */
    size_t count = count_cases(search, path, index) ?: 1;
    for (size_t end = count * size; cursor_offset(&table) + size <= end;) {
        uint32_t entry = cursor_uint(&table, size);
        int32_t distance = (int32_t)(size == ARM_WORD ? entry - 1 : 2 * entry);
        if (table.failed || distance & 1 || distance < -REACH || distance > REACH ||
            (distance >= 0 && (size_t)distance < cursor_offset(&table)))
            break;
        if (distance > 0 && (size_t)distance < end)
            end = distance;
        path_search_fork(search, path, (start + distance) | 1)->assumed = 0;
    }
    return PATH_DEAD_END;
}

/* gcc's far switch is `ldr.w rM, [rN, rI, lsl #2]; add rN, rM; bx rN`, then offsets. */
static enum path_event jump_through(struct path_search *search, struct code_path *path,
                                    unsigned target)
{
    struct cursor code = path_search_bytes(search, pc_of(path) - 10);
    uint32_t load = cursor_u32(&code);
    if ((load & 0x0ff0ffff) == (0x0020f850 | target) && cursor_u16(&code) >> 8 == 0x44)
        return fork_to_cases(search, path, pc_of(path) & ~3U, ARM_WORD, load >> 16 & 15);
    return arm_move(path, ARM_PC, target);
}

static enum path_event run_high_registers(struct path_search *search, struct code_path *path,
                                          uint32_t instruction)
{
    unsigned target = (instruction >> 4 & 8) | (instruction & 7), source = instruction >> 3 & 15;
    switch (instruction >> 8 & 3) {
    case 0:
        return arm_write(path, target,
                         value_add(path->registers[target], path->registers[source], false));
    case 1:
        return PATH_GOES_ON;
    case 2:
        return arm_move(path, target, source);
    default:
        if (instruction & 0x80)
            return PATH_CALLS;
        if (source == ARM_PC) {
            path->address = pc_of(path);
            return PATH_GOES_ON;
        }
        return jump_through(search, path, source);
    }
}

static enum path_event run_miscellaneous(struct path_search *search, struct code_path *path,
                                         uint32_t instruction)
{
    unsigned low = instruction & 0xff, extra = instruction >> 8 & 1;
    if ((instruction & 0x0500) == 0x0100) { /* cbz, cbnz */
        uint32_t distance = (instruction >> 3 & 0x40) | (instruction >> 2 & 0x3e);
        path_search_fork(search, path, (pc_of(path) + distance) | 1);
        return PATH_GOES_ON;
    }
    switch (instruction >> 8 & 15) {
    case 0:
        return arm_write(
            path, ARM_SP,
            value_add(path->registers[ARM_SP], value_constant(ARM_WORD * (low & 0x7f)), low >> 7));
    case 4 ... 5:
        return arm_transfer_many(path, ARM_SP, low | extra << ARM_LR,
                                 ARM_INDEXES_FIRST | ARM_WRITES_BACK);
    case 12 ... 13:
        return arm_transfer_many(path, ARM_SP, low | extra << ARM_PC,
                                 ARM_LOADS | ARM_ADDS | ARM_WRITES_BACK);
    case 2:
    case 10:
        return arm_clobber(path, instruction & 7);
    case 15:
        if (low & 15)
            path->it_state = low;
        return PATH_GOES_ON;
    default:
        return PATH_DEAD_END;
    }
}

static enum path_event transfer_word(struct path_search *search, struct code_path *path, bool loads,
                                     unsigned number, unsigned base, uint32_t words)
{
    return arm_transfer(search, path,
                        (struct arm_access){AT_OFFSET | (loads ? ARM_LOADS : 0), base,
                                            value_constant(ARM_WORD * words), ARM_WORD, number, 0});
}

static enum path_event run_conditional(struct path_search *search, struct code_path *path,
                                       unsigned condition, int32_t distance)
{
    return arm_passes(search, path, condition) ? branch(path, distance) : PATH_GOES_ON;
}

static enum path_event run_narrow(struct path_search *search, struct code_path *path,
                                  uint32_t instruction)
{
    unsigned low = instruction & 7, middle = instruction >> 3 & 7, third = instruction >> 6 & 7;
    unsigned high = instruction >> 8 & 7, byte = instruction & 0xff;
    bool bit_11 = instruction >> 11 & 1;
    const struct value *registers = path->registers;
    switch (instruction >> 8) {
    case 0x00 ... 0x17: /* shifts */
        return instruction >> 6 ? arm_clobber(path, low) : arm_move(path, low, middle);
    case 0x18 ... 0x1f:
        return arm_write(path, low,
                         value_add(registers[middle],
                                   instruction & 0x400 ? value_constant(third) : registers[third],
                                   instruction & 0x200));
    case 0x20 ... 0x27:
        return arm_write(path, high, value_constant(byte));
    case 0x28 ... 0x2f: /* cmp */
    case 0x50 ... 0x55: /* stores */
        return PATH_GOES_ON;
    case 0x30 ... 0x3f:
        return arm_write(path, high, value_add(registers[high], value_constant(byte), bit_11));
    case 0x40 ... 0x43: /* of which tst, cmp and cmn write nothing */
        return 0x0d00 >> (instruction >> 6 & 15) & 1 ? PATH_GOES_ON : arm_clobber(path, low);
    case 0x44 ... 0x47:
        return run_high_registers(search, path, instruction);
    case 0x48 ... 0x4f:
        return transfer_word(search, path, true, high, ARM_PC, byte);
    case 0x56 ... 0x5f:
        return arm_clobber(path, low);
    case 0x60 ... 0x6f:
        return transfer_word(search, path, bit_11, low, middle, instruction >> 6 & 31);
    case 0x70 ... 0x8f:
        return bit_11 ? arm_clobber(path, low) : PATH_GOES_ON;
    case 0x90 ... 0x9f:
        return transfer_word(search, path, bit_11, high, ARM_SP, byte);
    case 0xa0 ... 0xaf:
        return arm_write(path, high,
                         bit_11 ? value_plus(registers[ARM_SP], ARM_WORD * byte) : UNKNOWN_VALUE);
    case 0xb0 ... 0xbf:
        return run_miscellaneous(search, path, instruction);
    case 0xc0 ... 0xcf:
        return arm_transfer_many(path, high, byte,
                                 ARM_ADDS | ARM_WRITES_BACK | (bit_11 ? ARM_LOADS : 0));
    case 0xd0 ... 0xdd:
        return run_conditional(search, path, instruction >> 8 & 15,
                               2 * signed_field(instruction, 0, 8));
    case 0xde: /* udf */
        return PATH_DEAD_END;
    case 0xdf:
        return arm_system_call(path);
    default:
        return branch(path, 2 * signed_field(instruction, 0, 11));
    }
}

static enum path_event run_pair_or_many(struct path_search *search, struct code_path *path,
                                        uint32_t instruction)
{
    unsigned base = instruction >> 16 & 15, first = instruction >> 12 & 15;
    unsigned second = instruction >> 8 & 15;
    if (!(instruction >> 22 & 1))
        return arm_transfer_many(path, base, instruction & 0xffff, instruction);
    if (instruction & (ARM_INDEXES_FIRST | ARM_WRITES_BACK)) {
        struct value offset = value_constant(ARM_WORD * (instruction & 0xff));
        return arm_transfer(search, path,
                            (struct arm_access){instruction, base, offset, 8, first, second});
    }
    if ((instruction & 0xffffffe0) == 0xe8dff000) /* tbb, tbh */
        return fork_to_cases(search, path, pc_of(path), instruction & 0x10 ? 2 : 1,
                             instruction & 15);
    if ((instruction & 0xfff0ffe0) == 0xe8d0f000)
        return PATH_DEAD_END;
    if (!(instruction & ARM_LOADS)) /* strex */
        return arm_clobber(path, instruction & ARM_ADDS ? instruction & 15 : second);
    arm_clobber(path, second);
    return arm_clobber(path, first);
}

static enum path_event run_data_processing(struct code_path *path, uint32_t instruction,
                                           struct value operand)
{
    enum { ORR = 2, ORN = 3, ADD = 8, SUB = 13 };
    unsigned operation = instruction >> 21 & 15, source = instruction >> 16 & 15;
    unsigned target = instruction >> 8 & 15;
    struct value result = UNKNOWN_VALUE;
    if (operation == ADD || operation == SUB)
        result = value_add(path->registers[source], operand, operation == SUB);
    else if (operation == ORR && source == ARM_PC)
        result = operand;
    else if (operation == ORN && source == ARM_PC && operand.kind == VALUE_CONSTANT)
        result = value_constant(~operand.offset);
    return target == ARM_PC ? PATH_GOES_ON : arm_write(path, target, result);
}

static uint32_t expand_immediate(uint32_t field)
{
    static const uint32_t patterns[] = {1, 0x00010001, 0x01000100, 0x01010101};
    return field >> 10 ? arm_rotate(0x80 | (field & 0x7f), field >> 7)
                       : (field & 0xff) * patterns[field >> 8];
}

static enum path_event run_immediate(struct code_path *path, uint32_t instruction)
{
    enum { ADDW = 0, MOVW = 4, SUBW = 10, MOVT = 12 };
    uint32_t field =
        (instruction >> 15 & 0x800) | (instruction >> 4 & 0x700) | (instruction & 0xff);
    if (!(instruction >> 25 & 1))
        return run_data_processing(path, instruction, value_constant(expand_immediate(field)));
    unsigned operation = instruction >> 20 & 31, source = instruction >> 16 & 15;
    unsigned target = instruction >> 8 & 15;
    if (operation == MOVW)
        return arm_write(path, target, value_constant(source << 12 | field));
    if (operation == MOVT)
        return arm_move_top(path, target, source << 12 | field);
    if ((operation != ADDW && operation != SUBW) || source == ARM_PC)
        return arm_clobber(path, target);
    return arm_write(path, target,
                     value_add(path->registers[source], value_constant(field), operation == SUBW));
}

static enum path_event run_branch(struct path_search *search, struct code_path *path,
                                  uint32_t instruction)
{
    uint32_t sign = instruction >> 26 & 1, j1 = instruction >> 13 & 1, j2 = instruction >> 11 & 1;
    uint32_t low = (instruction & 0x7ff) << 1, condition = instruction >> 22 & 15;
    if (instruction & 0x4000)
        return PATH_CALLS;
    if (instruction & 0x1000) {
        uint32_t top = sign << 2 | (j1 == sign) << 1 | (j2 == sign);
        return branch(path, signed_field(top << 22 | (instruction >> 4 & 0x3ff000) | low, 0, 25));
    }
    if (condition >= ARM_ALWAYS) /* hints and barriers, or udf */
        return sign ? PATH_DEAD_END : PATH_GOES_ON;
    uint32_t top = sign << 2 | j2 << 1 | j1;
    return run_conditional(search, path, condition,
                           signed_field(top << 18 | (instruction >> 4 & 0x3f000) | low, 0, 21));
}

static enum path_event run_load_store(struct path_search *search, struct code_path *path,
                                      uint32_t instruction)
{
    struct arm_access access = {.how = instruction & ARM_LOADS,
                                .base = instruction >> 16 & 15,
                                .size = 1 << (instruction >> 21 & 3),
                                .first = instruction >> 12 & 15};
    if ((instruction & 0x01100000) == 0x01000000) /* vld1, vst1 */
        return (instruction & 15) == 15 ? PATH_GOES_ON : arm_clobber(path, access.base);
    if (access.size > ARM_WORD)
        return PATH_DEAD_END;
    if (instruction & ARM_ADDS || access.base == ARM_PC) {
        access.how |= ARM_INDEXES_FIRST | (instruction & ARM_ADDS);
        access.offset = value_constant(instruction & 0xfff);
    } else if (instruction & 0x800) {
        access.how |= (instruction & 0x600) << 14 | (instruction & 0x100) << 13;
        access.offset = value_constant(instruction & 0xff);
    } else {
        access.how |= AT_OFFSET;
    }
    return arm_transfer(search, path, access);
}

static enum path_event run_wide(struct path_search *search, struct code_path *path,
                                uint32_t instruction)
{
    switch (instruction >> 24) {
    case 0xe8 ... 0xe9:
        return run_pair_or_many(search, path, instruction);
    case 0xea ... 0xeb:
        return run_data_processing(path, instruction,
                                   instruction & 0x70f0 ? UNKNOWN_VALUE
                                                        : path->registers[instruction & 15]);
    case 0xf0 ... 0xf7:
        return instruction & 0x8000 ? run_branch(search, path, instruction)
                                    : run_immediate(path, instruction);
    case 0xf8 ... 0xf9:
        return run_load_store(search, path, instruction);
    case 0xfa ... 0xfb:
        if (instruction >> 23 == 0x1f7) /* long multiplies */
            arm_clobber(path, instruction >> 12 & 15);
        return arm_clobber(path, instruction >> 8 & 15);
    default:
        return arm_coprocessor(search, path, instruction);
    }
}

static bool is_conditional_branch(uint32_t instruction)
{
    return (instruction >> 8 >= 0xd0 && instruction >> 8 <= 0xdd) ||
           (instruction & 0xf800d000) == 0xf0008000;
}

enum path_event thumb_run(struct path_search *search, struct code_path *path)
{
    struct cursor code = path_search_bytes(search, path->address - 1);
    uint32_t instruction = cursor_u16(&code);
    bool is_wide = instruction >= 0xe800;
    if (is_wide)
        instruction = instruction << 16 | cursor_u16(&code);
    if (code.failed || !instruction)
        return PATH_DEAD_END;
    path->registers[ARM_PC] = value_constant(path->address - 1 + ARM_WORD);
    path->address += cursor_offset(&code);

    uint8_t state = path->it_state;
    path->it_state = state & 7 ? (state & 0xe0) | (state << 1 & 0x1f) : 0;
    if (!is_conditional_branch(instruction) &&
        !arm_passes(search, path, state ? state >> 4 : ARM_ALWAYS))
        return PATH_GOES_ON;
    return is_wide ? run_wide(search, path, instruction) : run_narrow(search, path, instruction);
}
