/*
 * The vDSO, the PLT and much hand-written code have no CFI, and a frame record alone does not say
 * where the caller's sp is. So the rule is read off the code: follow it from the pc to a return,
 * and note what happens to sp, x29 and x30 on the way.
 */
#include "host/unwind/arch.h"

#include "shared/table.h"
#include "shared/vector.h"

enum { FP = 29, LR = 30, SP = 31, PC = 32, WORD = 8, MAX_STEPS = 4096 };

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

static bool signal_rule(const struct code_place *place, struct rule *rule)
{
    enum { RT_SIGRETURN = 139, SAVED_X0 = 312 };
    if (!is_system_call(place, 0, RT_SIGRETURN) &&
        (place->is_return ||
         (!is_system_call(place, -4, RT_SIGRETURN) && !is_system_call(place, -8, RT_SIGRETURN))))
        return false;
    *rule = rule_from_register(SP, SAVED_X0, PC);
    rule->is_signal_frame = true;
    for (unsigned number = 0; number <= PC; number++)
        rule_save(rule, number, WORD * number);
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
    return rule;
}

/* A value in terms of the registers at the pc: base + offset, or the word stored there. */
struct value {
    uint8_t base; /* 0 if nothing is known */
    bool loaded;
    int32_t offset;
};

struct path {
    int64_t distance;
    struct value registers[3]; /* x29, x30, sp */
    struct {
        struct value address, value;
    } stores[2]; /* the last of x29 and of x30 */
};

static struct value *tracked(struct path *path, unsigned number)
{
    return &path->registers[number - FP];
}

static struct value plus(struct value value, int32_t offset)
{
    return value.base && !value.loaded ? (struct value){value.base, false, value.offset + offset}
                                       : (struct value){0};
}

static int32_t signed_field(uint32_t instruction, unsigned low, unsigned width)
{
    return (int32_t)(instruction << (32 - low - width)) >> (32 - width);
}

static void clobber(struct path *path, unsigned number)
{
    if (number == FP || number == LR)
        *tracked(path, number) = (struct value){0};
}

static void transfer(struct path *path, bool is_load, unsigned number, struct value address)
{
    if (number != FP && number != LR)
        return;
    if (!is_load) {
        path->stores[number - FP].address = address;
        path->stores[number - FP].value = *tracked(path, number);
        return;
    }
    struct value value = {address.base, true, address.offset};
    for (size_t i = 0; i < ARRAY_SIZE(path->stores); i++) {
        const struct value *stored_at = &path->stores[i].address;
        if (address.base && stored_at->base == address.base && stored_at->offset == address.offset)
            value = path->stores[i].value;
    }
    *tracked(path, number) = value;
}

static void run_memory_access(struct path *path, uint32_t instruction)
{
    unsigned base = instruction >> 5 & 31, size = instruction >> 30, indexing;
    bool is_pair = (instruction & 0x3a000000) == 0x28000000, is_vector = instruction >> 26 & 1;
    bool is_load = instruction >> 22 & 1;
    int32_t offset;
    if (is_pair) {
        indexing = instruction >> 23 & 3;
        offset = signed_field(instruction, 15, 7) * (is_vector ? 4 << size : size >= 2 ? 8 : 4);
    } else if ((instruction & 0x3b200000) == 0x38000000) {
        indexing = instruction >> 10 & 3;
        offset = signed_field(instruction, 12, 9);
    } else if ((instruction & 0x3b000000) == 0x39000000) {
        indexing = 0;
        offset = (instruction >> 10 & 0xfff) << size;
    } else {
        if (is_load && !is_vector)
            clobber(path, instruction & 31);
        return;
    }
    bool writes_back = indexing & 1, adds_afterwards = indexing == 1;
    struct value before = base == FP || base == SP ? *tracked(path, base) : (struct value){0};
    struct value address = plus(before, adds_afterwards ? 0 : offset);
    if (size != (is_pair ? 2 : 3))
        address = (struct value){0};
    if (writes_back && base >= FP)
        *tracked(path, base) = plus(before, offset);
    if (!is_vector)
        transfer(path, is_load, instruction & 31, address);
    if (!is_vector && is_pair)
        transfer(path, is_load, instruction >> 10 & 31, plus(address, WORD));
}

static void run_data_processing(struct path *path, uint32_t instruction)
{
    unsigned target = instruction & 31, source = instruction >> 5 & 31;
    if ((instruction & 0xbf800000) == 0x91000000 && target >= FP) { /* add or sub an immediate */
        int32_t amount = (instruction >> 10 & 0xfff) << (instruction >> 22 & 1 ? 12 : 0);
        *tracked(path, target) =
            source < FP ? (struct value){0}
                        : plus(*tracked(path, source), instruction >> 30 & 1 ? -amount : amount);
    } else if (target == SP && ((instruction & 0xbfe00000) == 0x8b200000 || /* add, sub: extended */
                                (instruction & 0xff800000) == 0x92000000 || /* and: immediate */
                                (instruction & 0xffa0f800) == 0x04205000)) { /* addvl, addpl */
        *tracked(path, SP) = (struct value){0};
    } else if ((instruction & 0x1c000000) == 0x10000000 ||
               (instruction & 0x0e000000) == 0x0a000000) {
        bool only_compares = (instruction & 0x1fe00000) == 0x1a400000;
        if (!only_compares)
            clobber(path, target);
    }
}

enum outcome { GOES_ON, FORKS, RETURNS, DEAD_END };

/* Runs one instruction. A conditional branch falls through, and leaves its target in `other`. */
static enum outcome run(struct path *path, uint32_t instruction, int64_t *other)
{
    int64_t here = path->distance;
    path->distance += 4;
    if ((instruction & 0xfc000000) == 0x14000000) { /* b */
        path->distance = here + 4 * (int64_t)signed_field(instruction, 0, 26);
    } else if ((instruction & 0xfc000000) == 0x94000000 ||
               (instruction & 0xfeff0000) == 0xd63f0000) {
        clobber(path, LR); /* bl, blr */
    } else if ((instruction & 0xff000000) == 0x54000000 ||
               (instruction & 0x7c000000) == 0x34000000) {
        bool tests_bit = (instruction & 0x7e000000) == 0x36000000;
        *other = here + 4 * signed_field(instruction, 5, tests_bit ? 14 : 19);
        return FORKS;
    } else if (instruction == 0xd65f03c0 || (instruction & 0xfffffbff) == 0xd65f0bff ||
               (instruction & 0xffffffdf) == 0xd61f0200) {
        return RETURNS; /* ret, retaa, retab, or a tail call through x16 or x17 */
    } else if ((instruction & 0xfe000000) == 0xd6000000 ||
               (instruction & 0xffe00000) == 0xd4200000 || !(instruction >> 16)) {
        return DEAD_END; /* a jump table, brk, udf */
    } else if ((instruction & 0x0a000000) == 0x08000000) {
        run_memory_access(path, instruction);
    } else {
        run_data_processing(path, instruction);
    }
    return GOES_ON;
}

static bool note_register(struct rule *rule, unsigned number, struct value value)
{
    if (value.loaded && value.base == rule->cfa_register)
        rule_save(rule, number, value.offset - rule->cfa_offset);
    return rule_saves(rule, number) || (value.base == number && !value.loaded && !value.offset);
}

/* A path that ran past a call that never returns has lost x30 by now, and is refused. */
static bool rule_at_return(struct path *path, struct rule *rule)
{
    struct value sp = *tracked(path, SP);
    *rule = rule_from_register(sp.base, sp.offset, LR);
    return (sp.base == SP || sp.base == FP) && !sp.loaded && sp.offset >= 0 &&
           note_register(rule, FP, *tracked(path, FP)) &&
           note_register(rule, LR, *tracked(path, LR));
}

static bool follow_to_return(const struct code_place *place, struct rule *rule)
{
    struct path start = {
        .registers = {{.base = FP}, {.base = place->is_return ? 0 : LR}, {.base = SP}}};
    AUTO_VECTOR VECTOR(struct path) pending = {0};
    AUTO(table_deinit) struct table visited = {0};
    vector_push(&pending, start);
    while (pending.count) {
        struct path path = pending.items[--pending.count];
        enum outcome outcome = GOES_ON;
        while (outcome <= FORKS && visited.count < MAX_STEPS &&
               !table_get(&visited, path.distance)) {
            int64_t other = 0;
            table_put(&visited, path.distance, true);
            outcome = run(&path, instruction_at(place, path.distance), &other);
            if (outcome == FORKS)
                vector_push(&pending, path)->distance = other;
        }
        if (outcome == RETURNS && rule_at_return(&path, rule))
            return true;
    }
    return false;
}

/* For a function that never returns: runs the nearest prologue, if that makes a frame record. */
static bool rule_from_prologue(const struct code_place *place, struct rule *rule)
{
    enum { LONGEST_PROLOGUE = 12 };
    int64_t at = -4;
    for (uint32_t instruction;
         ((instruction = instruction_at(place, at)) & 0xffc003ff) != 0x910003fd;
         at -= 4) { /* add x29, sp, #n */
        if (at < -4 * MAX_STEPS || !instruction || instruction == 0xd65f03c0)
            return false;
    }
    int32_t record_offset = instruction_at(place, at) >> 10 & 0xfff;
    *rule = frame_record_rule();
    for (int64_t back = at - 4; back >= at - 4 * LONGEST_PROLOGUE; back -= 4) {
        /* stp x29, x30, [sp, #-n]! is how most functions begin. */
        uint32_t instruction = instruction_at(place, back);
        if ((instruction & 0xffc07fff) == 0xa9807bfd && !record_offset) {
            int32_t size = -WORD * signed_field(instruction, 15, 7);
            *rule = rule_from_register(FP, size, LR);
            rule_save(rule, FP, -size);
            rule_save(rule, LR, WORD - size);
            break;
        }
    }
    return true;
}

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
    return follow_to_return(place, rule) || rule_from_prologue(place, rule);
}

const struct unwind_arch unwind_arm64 = {
    .arch = ARCH_ARM64,
    .fp = FP,
    .return_register = LR,
    .signal_rule = signal_rule,
    .rule_without_cfi = rule_without_cfi,
    .frame_record_rule = frame_record_rule,
    .exits_thread = exits_thread,
};
