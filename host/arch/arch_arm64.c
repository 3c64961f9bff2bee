/*
 * The vDSO, the PLT and much hand-written code have no CFI, and a frame record alone does not say
 * where the caller's sp is. So the rule is read off the code.
 */
#include <capstone/capstone.h>

#include "host/arch/code_reading.h"

enum { FP = 29, LR = 30, SP = 31, PC = 32, WORD = 8 };

static uint32_t instruction_at(const struct code_place *place, int64_t distance)
{
    struct cursor code = code_at(place, distance);
    return cursor_u32(&code);
}

static bool is_system_call(const struct code_place *place, int64_t distance, uint32_t number)
{
    /* mov x8 (or w8), #number; svc #0 */
    return (instruction_at(place, distance) & 0x7fffffff) == (0x52800008 | number << 5) &&
           instruction_at(place, distance + 4) == 0xd4000001;
}

static struct rule signal_frame_rule(void)
{
    enum { SAVED_X0 = 312 };
    struct rule rule = rule_from_register(SP, SAVED_X0, PC);
    rule.is_signal_frame = true;
    for (unsigned number = 0; number <= PC; number++)
        rule_save(&rule, number, WORD * number);
    return rule;
}

static bool signal_rule(const struct code_place *place, struct rule *rule)
{
    enum { RT_SIGRETURN = 139 };
    if (!is_system_call(place, 0, RT_SIGRETURN) &&
        (place->is_return ||
         (!is_system_call(place, -4, RT_SIGRETURN) && !is_system_call(place, -8, RT_SIGRETURN))))
        return false;
    *rule = signal_frame_rule();
    return true;
}

static bool exits_thread(const struct code_place *place)
{
    enum { EXIT = 93 };
    return is_system_call(place, 0, EXIT);
}

static struct rule frame_record_rule(void)
{
    struct rule rule = rule_from_register(FP, 2 * WORD, LR);
    rule_save(&rule, FP, -2 * WORD);
    rule_save(&rule, LR, -WORD);
    rule.sp_is_guess = true;
    rule.record = RECORD_ASSUMED;
    return rule;
}

static struct call call_before(const struct code_place *place)
{
    uint32_t instruction = instruction_at(place, -4);
    if ((instruction & 0xfc000000) == 0x94000000) /* bl */
        return (struct call){CALL_DIRECT,
                             place->address - 4 + 4 * (int64_t)signed_field(instruction, 0, 26)};
    return (struct call){.kind =
                             (instruction & 0xfeff0000) == 0xd63f0000 ? CALL_INDIRECT : CALL_NONE};
}

static unsigned system_call_before(const struct code_place *place)
{
    return instruction_at(place, -4) == 0xd4000001 ? 4 : 0;
}

static bool ends_fiber(const struct code_place *place)
{
    /* glibc's __startcontext: perhaps a landing pad; mov x0, x19; cbnz x0, setcontext; b exit */
    int64_t start = (instruction_at(place, 0) & 0xfffff01f) == 0xd503201f ? 4 : 0;
    if (instruction_at(place, start) == 0xaa1303e0 &&
        (instruction_at(place, start + 4) & 0xff00001f) == 0xb5000000 &&
        instruction_at(place, start + 8) >> 26 == 5)
        return !call_before(place).kind;
    /* Boost's make_fcontext: ret; and here, mov x0, #0; bl _exit */
    return instruction_at(place, -4) == 0xd65f03c0 && instruction_at(place, 0) == 0xd2800000 &&
           instruction_at(place, 4) >> 26 == 0x25;
}

/* Register 31 is sp only where the callers say so, and otherwise reads as zero. */
static void clobber(struct code_path *path, unsigned number)
{
    if (number != SP)
        path->registers[number] = UNKNOWN_VALUE;
}

static void transfer(struct code_path *path, bool is_load, unsigned number, struct value address)
{
    if (number != FP && number != LR) {
        if (is_load)
            clobber(path, number);
    } else if (is_load) {
        path->registers[number] = path_load(path, address);
    } else {
        path_store(path, address, path->registers[number]);
    }
}

static void run_memory_access(struct code_path *path, uint32_t instruction)
{
    unsigned base = instruction >> 5 & 31, size = instruction >> 30, indexing;
    bool is_pair = (instruction & 0x3a000000) == 0x28000000, is_vector = instruction >> 26 & 1;
    bool is_load = instruction >> 22 & (is_pair ? 1 : 3);
    int32_t offset;
    if (is_pair) {
        indexing = instruction >> 23 & 3;
        offset = signed_field(instruction, 15, 7) * (is_vector ? 4 << size : size >= 2 ? 8 : 4);
    } else if ((instruction & 0x3b200000) == 0x38000000) {
        indexing = instruction >> 10 & 3;
        offset = signed_field(instruction, 12, 9);
    } else if ((instruction & 0x3b000000) == 0x39000000) {
        indexing = 0;
        offset = (int32_t)(instruction >> 10 & 0xfff) << size;
    } else {
        if (instruction >> 22 & 1 && !is_vector)
            clobber(path, instruction & 31);
        return;
    }
    bool writes_back = indexing & 1, adds_afterwards = indexing == 1;
    struct value before = path->registers[base];
    struct value address = value_plus(before, adds_afterwards ? 0 : offset);
    if (size != (is_pair ? 2 : 3))
        address = UNKNOWN_VALUE;
    if (writes_back)
        path->registers[base] = value_plus(before, offset);
    if (!is_vector)
        transfer(path, is_load, instruction & 31, address);
    if (!is_vector && is_pair)
        transfer(path, is_load, instruction >> 10 & 31, value_plus(address, WORD));
}

static void run_data_processing(struct code_path *path, uint32_t instruction)
{
    struct value *target = &path->registers[instruction & 31];
    struct value source = path->registers[instruction >> 5 & 31];
    bool subtracts = instruction >> 30 & 1, is_sp = (instruction & 31) == SP;
    if ((instruction & 0xbf800000) == 0x91000000) { /* add or sub an immediate */
        uint32_t amount = (instruction >> 10 & 0xfff) << (instruction >> 22 & 1 ? 12 : 0);
        *target = value_add(source, value_constant(amount), subtracts);
    } else if ((instruction & 0xbfe0fc00) == 0x8b206000) { /* or a register, for a large frame */
        *target = value_add(source, path->registers[instruction >> 16 & 31], subtracts);
    } else if ((instruction & 0xffe00000) == 0xd2800000 && !is_sp) { /* movz */
        *target = value_constant(instruction >> 5 & 0xffff);
    } else if (is_sp && ((instruction & 0xbfe00000) == 0x8b200000 ||  /* add, sub: extended */
                         (instruction & 0xff800000) == 0x92000000 ||  /* and: immediate */
                         (instruction & 0xffa0f800) == 0x04205000)) { /* addvl, addpl */
        *target = UNKNOWN_VALUE;
    } else if ((instruction & 0x1c000000) == 0x10000000 ||
               (instruction & 0x0e000000) == 0x0a000000) {
        bool only_compares = (instruction & 0x1fe00000) == 0x1a400000;
        if (!only_compares)
            clobber(path, instruction & 31);
    }
}

/* A stp or a str of x30 at sp. */
static bool is_saving_lr(uint32_t instruction)
{
    return (instruction & 0xfe407fe0) == 0xa8007be0 || (instruction & 0xfe4003ff) == 0xa80003fe ||
           (instruction & 0xfec003ff) == 0xf80003fe;
}

static enum path_event run(struct path_search *search, struct code_path *path)
{
    uint64_t here = path->address;
    struct cursor code = path_search_bytes(search, here);
    uint32_t instruction = cursor_u32(&code);
    path->address += 4;
    if ((instruction & 0xfc000000) == 0x14000000) { /* b */
        path->address = here + 4 * (int64_t)signed_field(instruction, 0, 26);
    } else if ((instruction & 0xfc000000) == 0x94000000 ||
               (instruction & 0xfeff0000) == 0xd63f0000) {
        return PATH_CALLS;
    } else if ((instruction & 0xff000000) == 0x54000000 ||
               (instruction & 0x7c000000) == 0x34000000) {
        bool tests_bit = (instruction & 0x7e000000) == 0x36000000;
        path_search_fork(search, path,
                         here + 4 * (int64_t)signed_field(instruction, 5, tests_bit ? 14 : 19));
    } else if (instruction == 0xd65f03c0 || (instruction & 0xfffffbff) == 0xd65f0bff ||
               (instruction & 0xffffffdf) == 0xd61f0200) {
        return PATH_RETURNS; /* ret, retaa, retab, or a tail call through x16 or x17 */
    } else if ((instruction & 0xfffffc1f) == 0xd61f0000) {
        return PATH_JUMPS;
    } else if ((instruction & 0xfe000000) == 0xd6000000 ||
               (instruction & 0xffe00000) == 0xd4200000 || !(instruction >> 16) ||
               (is_saving_lr(instruction) && path->has_called && !path->registers[LR].kind)) {
        return PATH_DEAD_END; /* brk, udf, or the next function after a call that never returns */
    } else if ((instruction & 0x0a000000) == 0x08000000) {
        run_memory_access(path, instruction);
    } else {
        run_data_processing(path, instruction);
    }
    return PATH_GOES_ON;
}

/* A stp or a str at [sp, #-n]! */
static bool is_push(uint32_t instruction)
{
    return (instruction & 0x3be003e0) == 0x29a003e0 || (instruction & 0x3bf00fe0) == 0x38100fe0;
}

static bool is_prologue(const struct code_place *place)
{
    return is_saving_lr(instruction_at(place, 0)) || is_push(instruction_at(place, 0));
}

static int64_t prologue_start(const struct code_place *place)
{
    enum { REACH = 64 };
    int64_t start = 0;
    for (int64_t back = 4; back <= REACH; back += 4) {
        uint32_t instruction = instruction_at(place, -back);
        bool leaves = (instruction & 0x7c000000) == 0x14000000 || /* b, bl */
                      (instruction & 0xfe000000) == 0xd6000000;
        if (leaves || is_saving_lr(instruction))
            break;
        bool subtracts = (instruction & 0xff8003ff) == 0xd10003ff ||        /* sub sp, sp, #n */
                         (instruction & 0xffe0ffff) == 0xcb2063ff;          /* sub sp, sp, xN */
        bool sets_size = start && (instruction & 0xffe0001e) == 0xd280000c; /* mov x12 or x13, #n */
        if (is_push(instruction) || subtracts || sets_size)
            start = -back;
    }
    return start;
}

static const struct instruction_set instructions = {
    .convention = {SP, LR, .preserved = 1 << FP, .frame_pointers = 1 << FP},
    .run = run,
    .is_prologue = is_prologue,
    .prologue_start = prologue_start,
};

/* The PLT's header pushes x16 and x30 for the resolver, which pops them. */
static bool rule_in_plt(const struct code_place *place, struct rule *rule)
{
    *rule = rule_from_register(SP, 0, LR);
    for (int back = 4; back <= 20 && (instruction_at(place, -back) & 0xfe000000) != 0xd6000000;
         back += 4) {
        if (instruction_at(place, -back) == 0xa9bf7bf0)
            rule->cfa_offset = 2 * WORD;
    }
    return true;
}

static bool rule_without_cfi(const struct code_place *place, struct rule *rule)
{
    if (!place->is_return && code_is_in_plt(place))
        return rule_in_plt(place, rule);
    return code_reading_find_rule(&instructions, place, rule);
}

static void correct_cfi(const struct code_place *place, struct rule *rule)
{
    code_reading_correct(&instructions, place, rule);
}

static unsigned child_stack_register(const struct code_place *place)
{
    enum { CLONE = 220, X1 = 1 };
    return is_system_call(place, -8, CLONE) || is_system_call(place, -12, CLONE) ? X1 : 0;
}

/* glibc's _dl_runtime_resolve tells of what the PLT pushed only after its `bti c` or `nop`. */
static unsigned cfi_lag(const struct code_place *place)
{
    struct cursor code = code_at(place, 0);
    bool is_hint = (cursor_u32(&code) & 0xfffff01f) == 0xd503201f;
    return is_hint && cursor_u32(&code) == 0xa9b327e8 ? 4 : 0; /* stp x8, x9, [sp, #-208]! */
}

static uint64_t decode_plt_stub(struct cursor *code, uint64_t base)
{
    uint32_t adrp, load, other;
    accept_code(code, 4, 0xd503245f); /* bti c */
    uint64_t page = (base + cursor_offset(code)) & ~0xfffULL;
    if (!accept_bits(code, 4, 0x9f00001f, 0x90000010, &adrp) || /* adrp x16, page */
        !accept_bits(code, 4, 0xffc003ff, 0xf9400211, &load))   /* ldr x17, [x16, #offset] */
        return 0;
    accept_bits(code, 4, 0xffc003ff, 0x91000210, &other); /* add x16, x16, #offset */
    accept_bits(code, 4, 0xffffffbf, 0xd503219f, &other); /* autia1716 or autib1716 */
    if (!accept_code(code, 4, 0xd61f0220))                /* br x17 */
        return 0;
    while (accept_code(code, 4, 0xd503201f)) /* nop */
        continue;
    uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    return page + (int64_t)(int32_t)(pages << 11) * 2 + (load >> 10 & 0xfff) * 8;
}

const struct arch_backend backend_arm64 = {
    .arch = ARCH_ARM64,
    .capstone = {.arch = CS_ARCH_ARM64, .mode = CS_MODE_ARM},
    .plt_alignment = 4,
    .decode_plt_stub = decode_plt_stub,
    .return_register = LR,
    .signal_rule = signal_rule,
    .signal_frame_rule = signal_frame_rule,
    .rule_without_cfi = rule_without_cfi,
    .cfi_lag = cfi_lag,
    .correct_cfi = correct_cfi,
    .frame_record_rule = frame_record_rule,
    .call_before = call_before,
    .system_call_before = system_call_before,
    .ends_fiber = ends_fiber,
    .exits_thread = exits_thread,
    .child_stack_register = child_stack_register,
};
