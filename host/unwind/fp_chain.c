#include "host/unwind/fp_chain.h"

#include "host/unwind/step.h"

enum { KERNEL_CHAIN_LIMIT = 127 };

static uint64_t entry_at(const struct walk_input *input, size_t index)
{
    return input->sample->user.addresses[index] & input->target.address_mask;
}

/* Outside the C library's call of main, frame pointers need not be kept, and nothing is missed. */
static bool is_at_root(const struct walk_input *input, const struct walk *walk)
{
    return sites_is_entry(input->sites, input->scope.arch, walk_last_site(walk)) ||
           walk_last_site(walk)->ends_first_function;
}

static bool is_last_entry(const struct site *site)
{
    return site->rule->kind == RULE_ROOT ||
           (site->ends_first_function && site->rule->record != RECORD_KEPT);
}

static enum stack_end how_chain_ended(const struct walk_input *input, const struct walk *walk,
                                      enum stack_end last_push)
{
    const struct sample_event *sample = input->sample;
    if (is_at_root(input, walk))
        return STACK_COMPLETE;
    if (last_push == STACK_RETURN_PROBE)
        return last_push;
    return sample->user.length + sample->kernel.length >= KERNEL_CHAIN_LIMIT ? STACK_TOO_DEEP
                                                                             : STACK_CHAIN_ENDED;
}

/* The entry that the kernel read from the last frame's record, or 0 if its walk went astray. */
static size_t find_next_entry(const struct walk_input *input, const struct walk *walk)
{
    const struct arch_backend *arch = input->scope.arch;
    size_t index = 1;
    for (size_t i = 0; i + 1 < walk->count && index < input->sample->user.length; i++) {
        const struct rule *rule = walk->frames[i].site->rule;
        bool was_interrupted = !walk->frames[i].site->place.is_return;
        if (rule->is_signal_frame && rule->record != RECORD_KEPT)
            index += backend_has_link_register(arch); /* the kernel makes a record for it */
        else if (rule->record != RECORD_NONE &&
                 walk->frames[i + 1].site ==
                     sites_find(input->sites, &input->scope, entry_at(input, index), true))
            index++;
        else if (!was_interrupted &&
                 (rule->record == RECORD_KEPT || rule_saves(rule, registers_fp(arch->arch))))
            return 0;
    }
    return index < input->sample->user.length ? index : 0;
}

/* In a prologue, the record may be written while fp still points at the caller's. */
static bool fp_is_elsewhere(const struct arch_backend *arch, const struct rule *rule,
                            const struct frame_state *state)
{
    const struct registers *registers = &state->registers;
    return rule_has_frame_record(arch, rule) && !state->sp_is_guess &&
           registers_has(registers, rule->cfa_register) &&
           registers_has(registers, registers_fp(arch->arch)) &&
           registers->values[rule->cfa_register] + rule->cfa_offset +
                   rule->offsets[registers_fp(arch->arch)] !=
               registers->values[registers_fp(arch->arch)];
}

/* A user who asks for frame pointers vouches for the code of which nothing is known. */
static bool may_follow(const struct walk_input *input, const struct rule *rule)
{
    return rule->record == RECORD_KEPT || rule->record == RECORD_ASSUMED ||
           (input->trust_chain && rule->record == RECORD_UNKNOWN);
}

static enum stack_end follow(const struct walk_input *input, size_t index, struct walk *walk)
{
    enum stack_end end = STACK_GOES_ON;
    for (; index < input->sample->user.length && end == STACK_GOES_ON &&
           !is_last_entry(walk_last_site(walk));
         index++) {
        if (!may_follow(input, walk_last_site(walk)->rule))
            break;
        end = walk_push(input, walk, entry_at(input, index), true, 0);
    }
    end = how_chain_ended(input, walk, end);
    bool lacks_record = walk_last_site(walk)->rule->record == RECORD_NONE;
    return end != STACK_COMPLETE && lacks_record ? STACK_NO_FRAME_RECORD : end;
}

static bool chain_can_help(const struct walk_input *input, enum stack_end end)
{
    if (input->trust_chain)
        return end != STACK_NO_FRAME_RECORD;
    return end == STACK_WINDOW_TOO_SMALL || end == STACK_PAGE_UNREADABLE ||
           end == STACK_OTHER_STACK || end == STACK_RETURN_PROBE;
}

void fp_chain_continue(const struct walk_input *input, const struct frame_state *state,
                       struct walk *walk)
{
    const struct arch_backend *arch = input->scope.arch;
    if (!arch || !arch->frame_record_rule) {
        if (input->trust_chain && input->sample->user.length > walk->count)
            walk->end = fp_chain_take(input, walk);
        return;
    }
    if (!chain_can_help(input, walk->end))
        return;
    /* After a step to a probe, the registers are those of the frame that it hides. */
    size_t count = walk->count, index = find_next_entry(input, walk);
    if (walk->end != STACK_RETURN_PROBE && fp_is_elsewhere(arch, walk_last_site(walk)->rule, state))
        index = 0;
    enum stack_end end = index                     ? follow(input, index, walk)
                         : is_at_root(input, walk) ? STACK_COMPLETE
                                                   : STACK_NO_FRAME_RECORD;
    if (!input->trust_chain) {
        walk->continued = end == STACK_COMPLETE && walk->count > count;
        walk->chained = walk->count - count;
    } else if (index || end == STACK_COMPLETE || walk->end == STACK_WINDOW_TOO_SMALL) {
        walk->end = end;
    }
}

/* perf on ARM64 records the link register, which has the caller of a leaf that keeps no record. */
static bool push_link_register(const struct walk_input *input, struct walk *walk)
{
    const struct rule *rule = walk_last_site(walk)->rule;
    const struct registers *registers = &input->sample->snapshot.registers;
    unsigned link = rule->return_register;
    return walk->count == 1 && backend_has_link_register(input->scope.arch) &&
           !rule_saves(rule, link) && registers_has(registers, link) &&
           walk_push(input, walk, registers->values[link] & input->target.address_mask, true, 0) ==
               STACK_GOES_ON;
}

enum stack_end fp_chain_take(const struct walk_input *input, struct walk *walk)
{
    const struct sample_event *sample = input->sample;
    walk->method_count = 0;
    enum stack_end end = walk_push_leaf(input, walk, entry_at(input, 0), 0);
    bool has_gap = false;
    for (size_t index = 1; index < sample->user.length && end == STACK_GOES_ON; index++) {
        const struct site *site = walk_last_site(walk);
        if (site->rule->kind == RULE_ROOT || (!sample->chain_is_unwound && is_last_entry(site)))
            break;
        if (!sample->chain_is_unwound && site->rule->record == RECORD_NONE)
            has_gap |= !push_link_register(input, walk) ||
                       walk_last_site(walk)->rule->record == RECORD_NONE;
        end = walk_push(input, walk, entry_at(input, index), true, 0);
    }
    return has_gap ? STACK_NO_FRAME_RECORD : how_chain_ended(input, walk, end);
}
