/* The A32 encoding. */
#include "host/arch/arm_code.h"

static struct value shifted_register(const struct code_path *path, uint32_t instruction)
{
    return instruction & 0xff0 ? UNKNOWN_VALUE : path->registers[instruction & 15];
}

/* After `add pc, pc, rN, lsl #2` come a spare instruction and the cases, mostly branches. */
static enum path_event fork_to_branches(struct path_search *search, const struct code_path *path)
{
    uint64_t table = path->address + ARM_WORD;
    struct cursor code = path_search_bytes(search, table);
    for (uint64_t at = table; at == table || cursor_u32(&code) >> 24 == 0xea; at += ARM_WORD)
        path_search_fork(search, path, at);
    return PATH_DEAD_END;
}

/* After `ldr pc, [pc, rN, lsl #2]` they are addresses. */
static enum path_event fork_to_addresses(struct path_search *search, const struct code_path *path)
{
    enum { REACH = 1 << 16 };
    struct cursor table = path_search_bytes(search, path->address + ARM_WORD);
    for (uint64_t target;
         (target = cursor_u32(&table)) - path->address + REACH < 2UL * REACH && !table.failed;)
        path_search_fork(search, path, target);
    return PATH_DEAD_END;
}

static enum path_event run_data_processing(struct code_path *path, uint32_t instruction)
{
    enum { SUB = 2, ADD = 4, TST = 8, CMN = 11, MOV = 13, MVN = 15 };
    unsigned operation = instruction >> 21 & 15, target = instruction >> 12 & 15;
    bool is_immediate = instruction >> 25 & 1;
    uint32_t immediate = arm_rotate(instruction & 0xff, instruction >> 7 & 30);
    struct value operand =
        is_immediate ? value_constant(immediate) : shifted_register(path, instruction);
    switch (operation) {
    case SUB:
    case ADD:
        return arm_write(
            path, target,
            value_add(path->registers[instruction >> 16 & 15], operand, operation == SUB));
    case TST ... CMN:
        return PATH_GOES_ON;
    case MOV:
        return is_immediate || instruction & 0xff0 ? arm_write(path, target, operand)
                                                   : arm_move(path, target, instruction & 15);
    default:
        return arm_write(path, target,
                         operation == MVN && is_immediate ? value_constant(~immediate)
                                                          : UNKNOWN_VALUE);
    }
}

static struct arm_access access_of(uint32_t instruction, struct value offset, unsigned size)
{
    unsigned first = instruction >> 12 & 15;
    unsigned how = instruction & ARM_INDEXES_FIRST ? instruction : instruction | ARM_WRITES_BACK;
    return (struct arm_access){how, instruction >> 16 & 15, offset, size, first, first | 1};
}

/* Multiplies, exclusive accesses, and accesses of halves and pairs. */
static enum path_event run_extra(struct path_search *search, struct code_path *path,
                                 uint32_t instruction)
{
    unsigned kind = instruction >> 5 & 3, low = instruction >> 12 & 15;
    if (!kind && instruction >> 24 & 1) {
        if ((instruction & 0x00f00000) == 0x00b00000) /* ldrexd */
            arm_clobber(path, low | 1);
        return arm_clobber(path, low);
    }
    if (!kind) {
        if (instruction >> 23 & 1)
            arm_clobber(path, low);
        return arm_clobber(path, instruction >> 16 & 15);
    }
    struct value offset = instruction >> 22 & 1
                              ? value_constant((instruction >> 4 & 0xf0) | (instruction & 15))
                              : path->registers[instruction & 15];
    bool is_pair = kind > 1 && !(instruction & ARM_LOADS);
    if (is_pair && kind == 2)
        instruction |= ARM_LOADS;
    return arm_transfer(search, path, access_of(instruction, offset, is_pair ? 8 : 2));
}

static enum path_event run_miscellaneous(struct code_path *path, uint32_t instruction)
{
    unsigned target = instruction >> 12 & 15;
    uint32_t half = (instruction >> 4 & 0xf000) | (instruction & 0xfff);
    if ((instruction & 0x0ff00000) == 0x03000000)
        return arm_write(path, target, value_constant(half));
    if ((instruction & 0x0ff00000) == 0x03400000)
        return arm_move_top(path, target, half);
    if (instruction >> 25 & 1) /* hints */
        return PATH_GOES_ON;
    if ((instruction & 0x0ffffff0) == 0x012fff10)
        return arm_move(path, ARM_PC, instruction & 15);
    if ((instruction & 0x0ffffff0) == 0x012fff30)
        return PATH_CALLS;
    if ((instruction & 0xf0) == 0x70) /* bkpt */
        return PATH_DEAD_END;
    return arm_clobber(path, instruction & 0x80 ? instruction >> 16 & 15 : target);
}

static enum path_event run_load_store(struct path_search *search, struct code_path *path,
                                      uint32_t instruction)
{
    bool has_register = instruction >> 25 & 1;
    if ((instruction & 0x0ff000f0) == 0x07f000f0) /* udf */
        return PATH_DEAD_END;
    if (has_register && instruction & 0x10) { /* media, where multiplies have their target higher */
        bool multiplies = (instruction & 0x01800000) == 0x01000000;
        return arm_clobber(path, instruction >> (multiplies ? 16 : 12) & 15);
    }
    if ((instruction & 0x0ffffff0) == 0x079ff100)
        return fork_to_addresses(search, path);
    struct value offset = has_register ? UNKNOWN_VALUE : value_constant(instruction & 0xfff);
    return arm_transfer(search, path,
                        access_of(instruction, offset, instruction >> 22 & 1 ? 1 : ARM_WORD));
}

static enum path_event run_unconditional(struct code_path *path, uint32_t instruction)
{
    if ((instruction & 0x0e000000) == 0x0a000000) /* blx */
        return PATH_CALLS;
    if ((instruction & 0x0f100000) == 0x04000000 && (instruction & 15) != 15) /* vld1, vst1 */
        arm_clobber(path, instruction >> 16 & 15);
    return PATH_GOES_ON;
}

enum path_event arm_run(struct path_search *search, struct code_path *path)
{
    struct cursor code = path_search_bytes(search, path->address);
    uint32_t instruction = cursor_u32(&code), pc = path->address + 2UL * ARM_WORD;
    path->registers[ARM_PC] = value_constant(pc);
    path->address += ARM_WORD;
    if (!instruction || path->address % ARM_WORD)
        return PATH_DEAD_END;
    if (!arm_passes(search, path, instruction >> 28))
        return PATH_GOES_ON;
    if (instruction >> 28 > ARM_ALWAYS)
        return run_unconditional(path, instruction);
    switch (instruction >> 24 & 15) {
    case 0 ... 3:
        if ((instruction & 0x02000090) == 0x90)
            return run_extra(search, path, instruction);
        if ((instruction & 0x01900000) == 0x01000000)
            return run_miscellaneous(path, instruction);
        if ((instruction & 0x0ffff000) == 0x008ff000)
            return fork_to_branches(search, path);
        return run_data_processing(path, instruction);
    case 4 ... 7:
        return run_load_store(search, path, instruction);
    case 8 ... 9:
        return arm_transfer_many(path, instruction >> 16 & 15, instruction & 0xffff, instruction);
    case 10:
        path->address = pc + ARM_WORD * signed_field(instruction, 0, 24);
        return PATH_GOES_ON;
    case 11:
        return PATH_CALLS;
    case 15:
        return arm_system_call(path);
    default:
        return arm_coprocessor(search, path, instruction);
    }
}
