/* Applies one rule: turns a frame's registers into its caller's. */
#pragma once

#include "host/arch/backend.h"
#include "host/unwind/frame_state.h"

/* On failure the registers stay as they were. A signal frame may leave sp unknown. */
enum stack_end step_to_caller(const struct arch_backend *arch, const struct stack_view *stack,
                              const struct rule *rule, struct frame_state *state);

/* Whether the rule keeps fp and the return address side by side, as a frame record does. */
static inline bool rule_has_frame_record(const struct arch_backend *arch, const struct rule *rule)
{
    return rule->kind == RULE_OFFSETS && !rule->is_signal_frame &&
           rule_saves(rule, registers_fp(arch->arch)) && rule_saves(rule, rule->return_register) &&
           rule->offsets[rule->return_register] -
                   (int64_t)rule->offsets[registers_fp(arch->arch)] ==
               arch_word_size(arch->arch);
}
