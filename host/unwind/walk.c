#include "host/unwind/walk.h"

#include "host/unwind/bare_vdso.h"
#include "host/unwind/quick_walk.h"
#include "host/unwind/step.h"

struct stack_view walk_view(const struct walk_input *input)
{
    static const enum stack_end meanings[] = {[SNAPSHOT_AT_TOP] = STACK_BAD_FRAME,
                                              [SNAPSHOT_AT_WINDOW] = STACK_WINDOW_TOO_SMALL,
                                              [SNAPSHOT_AT_UNREADABLE] = STACK_PAGE_UNREADABLE};
    const struct snapshot *snapshot = &input->sample->snapshot;
    struct stack_view view = {.bytes = snapshot->stack,
                              .start = snapshot_sp(snapshot),
                              .size = snapshot->stack_size,
                              .word_size = arch_word_size(snapshot->arch),
                              .sieved = snapshot->sieved,
                              .past_the_end = meanings[snapshot->end],
                              .target = input->target};
    if (view.word_size == sizeof(uint32_t))
        view.target.address_mask = UINT32_MAX;
    return view;
}

enum stack_end walk_push(const struct walk_input *input, struct walk *walk, uint64_t pc,
                         bool is_return, uint64_t sp)
{
    if (walk->count == WALK_MAX_FRAMES)
        return STACK_TOO_DEEP;
    struct site *site = sites_find(input->sites, &input->scope, pc, is_return);
    if (!site)
        return STACK_BAD_FRAME;
    walk->frames[walk->count++] = (struct walk_frame){site, sp};
    return is_return || site->file ? STACK_GOES_ON : STACK_BAD_FRAME;
}

static struct site *last_site(const struct walk *walk)
{
    return walk->frames[walk->count - 1].site;
}

static enum stack_end take_step(const struct walk_input *input, const struct stack_view *stack,
                                struct frame_state *state, const struct walk *walk)
{
    const struct rule *rule = last_site(walk)->rule;
    struct rule scratch;
    if (rule->kind == RULE_NO_FILE)
        rule = bare_vdso_rule(input, stack, state, walk, &scratch);
    return step_to_caller(input->scope.arch, stack, rule, state);
}

static enum stack_end walk_snapshot(const struct walk_input *input, const struct stack_view *stack,
                                    struct frame_state *state, struct walk *walk)
{
    const struct unwind_arch *arch = input->scope.arch;
    const struct snapshot *snapshot = &input->sample->snapshot;
    unsigned sp = registers_sp(snapshot->arch), pc = registers_pc(snapshot->arch);
    *state =
        (struct frame_state){.registers = snapshot->registers,
                             .missing = snapshot->sieved ? STACK_WORD_WITHHELD : STACK_BAD_FRAME,
                             .all_registers = state->all_registers,
                             .interrupted = true};
    walk->count = 0;
    enum stack_end end = walk_push(input, walk, state->registers.values[pc], false, stack->start);
    if (!arch)
        return STACK_NO_UNWIND_INFO;
    unsigned child_stack = last_site(walk)->child_stack_register;
    if (child_stack && registers_has(&state->registers, child_stack) &&
        state->registers.values[child_stack] == stack->start)
        return STACK_COMPLETE; /* a new thread, which has called nothing yet */

    while (end == STACK_GOES_ON) {
        quick_walk(input, stack, state, walk);
        end = take_step(input, stack, state, walk);
        if (end != STACK_GOES_ON)
            break;
        uint64_t address = state->registers.values[pc] &= stack->target.address_mask;
        /* Only a raw snapshot can show a zero: it is how some runtimes mark the root. */
        if (!address)
            return last_site(walk)->place.object ? STACK_COMPLETE : STACK_BAD_FRAME;
        bool left_the_stack =
            state->interrupted && !(registers_has(&state->registers, sp) &&
                                    stack_holds(stack, state->registers.values[sp]));
        end = walk_push(input, walk, address, !state->interrupted,
                        state->sp_is_guess || left_the_stack ? 0 : state->registers.values[sp]);
        if (left_the_stack)
            return STACK_OTHER_STACK;
    }
    return end;
}

/* The entry of the kernel's chain that was read from the frame record at `record`, or 0. */
static size_t chain_index_of(const struct walk_input *input, const struct stack_view *stack,
                             uint64_t record)
{
    const struct registers *registers = &input->sample->snapshot.registers;
    unsigned fp = input->scope.arch->fp;
    uint64_t at = registers_has(registers, fp) ? registers->values[fp] : 0;
    for (size_t index = 1; index < input->sample->user.length; index++) {
        if (at == record)
            return index;
        if (stack_read(stack, at, &at) != STACK_GOES_ON)
            break;
    }
    return 0;
}

/* Appends the chain from `index` on. With `verify`, every function must keep a frame record. */
static enum stack_end follow_chain(const struct walk_input *input, size_t index, bool verify,
                                   struct walk *walk)
{
    enum { KERNEL_CHAIN_LIMIT = 127 };
    const struct sample_event *sample = input->sample;
    const struct unwind_arch *arch = input->scope.arch;
    for (; index < sample->user.length; index++) {
        if (verify && !rule_has_frame_record(arch, last_site(walk)->rule))
            break;
        uint64_t address = sample->user.addresses[index] & input->target.address_mask;
        if (walk_push(input, walk, address, index > 0, 0) != STACK_GOES_ON ||
            last_site(walk)->rule->kind == RULE_ROOT)
            break;
    }
    if (walk->count && sites_is_entry(input->sites, arch, last_site(walk)))
        return STACK_COMPLETE;
    return sample->user.length + sample->kernel.length >= KERNEL_CHAIN_LIMIT ? STACK_TOO_DEEP
                                                                             : STACK_CHAIN_ENDED;
}

/* Whether fp points at the last frame's own record, and not at some distant caller's. */
static bool fp_is_own_record(const struct unwind_arch *arch, const struct rule *rule,
                             const struct frame_state *state)
{
    const struct registers *registers = &state->registers;
    return rule_has_frame_record(arch, rule) && registers_has(registers, rule->cfa_register) &&
           (state->sp_is_guess ||
            registers->values[rule->cfa_register] + rule->cfa_offset + rule->offsets[arch->fp] ==
                registers->values[arch->fp]);
}

static void continue_by_chain(const struct walk_input *input, const struct stack_view *stack,
                              const struct frame_state *state, struct walk *walk)
{
    const struct unwind_arch *arch = input->scope.arch;
    size_t index =
        arch && stack->word_size == sizeof(uint64_t) && registers_has(&state->registers, arch->fp)
            ? chain_index_of(input, stack, state->registers.values[arch->fp])
            : 0;
    size_t count = walk->count;
    if (input->trust_chain) {
        if (!index && input->sample->user.length > count)
            walk->count = 0;
        if (index || !walk->count)
            walk->end = follow_chain(input, index, false, walk);
    } else if (index &&
               (walk->end == STACK_WINDOW_TOO_SMALL || walk->end == STACK_PAGE_UNREADABLE) &&
               fp_is_own_record(arch, last_site(walk)->rule, state)) {
        walk->continued = follow_chain(input, index, true, walk) == STACK_COMPLETE;
        walk->chained = walk->count - count;
    }
}

/*
 * A raw stack is in no cache, and each step would wait for its own load. Most return addresses lie
 * where the last walk found them, so those loads can all start at once.
 */
static void prefetch_slots(const struct snapshot *snapshot, const struct walk *last)
{
    uint64_t start = snapshot_sp(snapshot);
    for (size_t i = 0; i < last->count; i++) {
        uint64_t slot = last->frames[i].sp - 1 - start;
        if (slot < snapshot->stack_size)
            __builtin_prefetch(snapshot->stack + slot);
    }
}

void walk_stack(const struct walk_input *input, struct walk *walk)
{
    if (input->sample->snapshot.arch && !input->sample->snapshot.sieved)
        prefetch_slots(&input->sample->snapshot, walk);
    walk->count = walk->chained = 0;
    walk->continued = false;
    if (!input->sample->snapshot.arch) {
        walk->end =
            input->sample->user.length ? follow_chain(input, 0, false, walk) : STACK_COMPLETE;
        return;
    }
    struct stack_view stack = walk_view(input);
    struct frame_state state;
    state.all_registers = false;
    walk->end = walk_snapshot(input, &stack, &state, walk);
    if (state.wanted_skipped) {
        state.all_registers = true;
        walk->end = walk_snapshot(input, &stack, &state, walk);
    }
    if (walk->end == STACK_COMPLETE)
        return;
    if (walk->end != STACK_TOO_DEEP &&
        sites_is_entry(input->sites, input->scope.arch, last_site(walk)))
        walk->end = STACK_COMPLETE;
    else
        continue_by_chain(input, &stack, &state, walk);
}
