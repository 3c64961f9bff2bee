#include "host/unwind/quick_walk.h"

struct quick_frame {
    uint64_t sp, fp, pc;
    bool has_fp, lost_fp; /* the second: a slot of it was withheld */
};

static inline uint64_t load_word(const uint8_t *bytes, size_t word_size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, word_size);
    return value;
}

/* The result is valid only for this step, since generated code can change at any time. */
static bool find_slowly(const struct walk_input *input, uint64_t pc, struct recent_site *out)
{
    struct site *site = pc ? sites_find_slowly(input->sites, &input->scope, pc, true) : NULL;
    if (site)
        *out = (struct recent_site){.site = site, .quick = site->quick};
    return site;
}

/* Inlined for each word size, so that a load is one instruction. Returns the new count. */
static inline __attribute__((always_inline)) size_t
take_steps(const struct walk_input *input, const struct stack_view *stack, size_t word_size,
           struct quick_frame *out, struct walk *walk)
{
    /* Local copies, or the compiler must assume that storing a frame changes them. */
    struct quick_frame frame = *out;
    struct sites *sites = input->sites;
    const uint8_t *bytes = stack->bytes;
    const uint64_t start = stack->start, last_word = stack->size - word_size;
    const uint64_t mask = stack->target.address_mask, version = sites_version(&input->scope, true);
    const bool sieved = stack->sieved;

    size_t count = walk->count;
    struct quick_rule rule = walk->frames[count - 1].site->quick;
    while (rule.return_offset && count < WALK_MAX_FRAMES && (frame.has_fp || !rule.from_fp)) {
        uint64_t cfa = ((rule.from_fp ? frame.fp : frame.sp) + rule.cfa_offset) & mask;
        uint64_t return_slot = cfa + rule.return_offset - start;
        uint64_t fp_slot = rule.fp_offset ? cfa + rule.fp_offset - start : return_slot;
        if (cfa <= frame.sp || return_slot > last_word || fp_slot > last_word)
            break;
        uint64_t pc = load_word(bytes + return_slot, word_size) & mask;
        uint64_t fp = load_word(bytes + fp_slot, word_size);
        /* Outer frames are mostly those of the last sample. */
        struct recent_site *seen = &sites->by_slot[cfa / 16 % STACK_SLOTS];
        if (seen->address != pc || seen->code_version != version) {
            const struct recent_site *recent = sites_recent(sites, pc);
            if (__builtin_expect(recent->address == pc && recent->code_version == version, 1))
                *seen = *recent;
            else if (!find_slowly(input, pc, seen))
                break;
        }
        frame.fp = rule.fp_offset ? fp : frame.fp;
        frame.has_fp = rule.fp_offset ? fp || !sieved : frame.has_fp;
        frame.lost_fp |= !fp && sieved;
        frame.sp = cfa;
        frame.pc = pc;
        walk->frames[count++] = (struct walk_frame){seen->site, cfa};
        rule = seen->quick;
    }
    *out = frame;
    return count;
}

void quick_walk(const struct walk_input *input, const struct stack_view *stack,
                struct frame_state *state, struct walk *walk)
{
    const struct arch_backend *arch = input->scope.arch;
    struct registers *registers = &state->registers;
    unsigned sp = registers_sp(arch->arch), fp = registers_fp(arch->arch);
    /*
     * Slots below an interrupted sp must not be read. Those below the leaf's sp are not in the
     * snapshot.
     */
    if ((state->interrupted && walk->count > 1) || state->all_registers || state->sp_is_guess ||
        !registers_has(registers, sp) || stack->size < stack->word_size)
        return;
    struct quick_frame frame = {.sp = registers->values[sp],
                                .fp = registers->values[fp],
                                .has_fp = registers_has(registers, fp)};
    size_t first = walk->count - 1;
    walk->count = stack->word_size == sizeof(uint64_t)
                      ? take_steps(input, stack, sizeof(uint64_t), &frame, walk)
                      : take_steps(input, stack, sizeof(uint32_t), &frame, walk);
    size_t last = walk->count - 1;
    if (last == first || walk->frames[last].site->rule->kind == RULE_ROOT)
        return;

    uint64_t skipped = 0;
    for (size_t i = first; i < last; i++)
        skipped |= walk->frames[i].site->rule->saved & ~(UINT64_C(1) << fp);
    state->skipped |= skipped;
    state->interrupted = false;
    registers->known &= ~skipped;
    registers_set(registers, sp, frame.sp);
    registers_set(registers, registers_pc(arch->arch), frame.pc);
    registers_set(registers, fp, frame.fp);
    if (!frame.has_fp)
        registers_forget(registers, fp);
    if (frame.lost_fp)
        state->missing = STACK_WORD_WITHHELD;
}
