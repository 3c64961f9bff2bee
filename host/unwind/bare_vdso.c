#include "host/unwind/bare_vdso.h"

enum { FP = 29, LR = 30, SP = 31, PC = 32, WORD = 8, INSTRUCTION_SIZE = 4 };

bool bare_vdso_holds(const struct site *site)
{
    return site->rule->kind == RULE_NO_FILE && !strcmp(site->file->path, "[vdso]");
}

/* The kernel gives a signal frame a record of the interrupted x29 and x30, and points fp at it. */
static bool is_signal_frame(const struct stack_view *stack, const struct registers *registers)
{
    enum { SAVED_FP = 544, SIGCONTEXT_END = 4688 };
    uint64_t sp = registers->values[SP], fp = registers->values[FP], saved = 0, recorded = 1;
    return fp - sp >= SIGCONTEXT_END && stack_read(stack, sp + SAVED_FP, &saved) == STACK_GOES_ON &&
           stack_read(stack, fp, &recorded) == STACK_GOES_ON && saved == recorded;
}

static const struct rule *interrupted_rule(const struct walk_input *input,
                                           const struct stack_view *stack,
                                           const struct registers *registers, struct rule *scratch)
{
    uint64_t mask = stack->target.address_mask;
    uint64_t pc = registers->values[PC], lr = registers->values[LR] & mask, recorded = 0;
    /* A handler that has returned leaves lr at the trampoline's two instructions. */
    if (pc - lr <= 2 * INSTRUCTION_SIZE && is_signal_frame(stack, registers)) {
        *scratch = input->scope.arch->signal_frame_rule();
        return scratch;
    }
    const struct mapping *vdso = address_space_find(&input->scope.process->code, pc);
    stack_read(stack, registers->values[FP] + WORD, &recorded);
    uint64_t caller = recorded & mask;
    if (caller == lr || (vdso && mapping_contains(vdso, lr))) {
        *scratch = input->scope.arch->frame_record_rule();
    } else {
        *scratch = rule_from_register(SP, 0, LR);
        scratch->sp_is_guess = true;
    }
    return scratch;
}

const struct rule *bare_vdso_rule(const struct walk_input *input, const struct stack_view *stack,
                                  const struct frame_state *state, const struct walk *walk,
                                  struct rule *scratch)
{
    const struct site *site = walk->frames[walk->count - 1].site;
    const struct registers *registers = &state->registers;
    if (!bare_vdso_holds(site) || input->scope.arch->arch != ARCH_ARM64)
        return site->rule;
    if (state->interrupted) {
        return registers_has(registers, FP) && registers_has(registers, LR)
                   ? interrupted_rule(input, stack, registers, scratch)
                   : site->rule;
    }
    /* Only a signal handler returns into the vDSO from outside it. */
    *scratch = bare_vdso_holds(walk->frames[walk->count - 2].site)
                   ? input->scope.arch->frame_record_rule()
                   : input->scope.arch->signal_frame_rule();
    return scratch;
}
