#include "host/unwind/go_table.h"

#include "host/objects/frame_tables.h"

static bool is_named(const struct go_function *function, const char *name)
{
    return !strcmp(function->name, name);
}

/* These leave a goroutine for good, or start a thread. Go's own tracebacks end at them too. */
static bool starts_system_stack(const struct go_function *function)
{
    return is_named(function, "runtime.mcall") || is_named(function, "runtime.morestack") ||
           is_named(function, "runtime.clone");
}

/* A signal handler makes up this call. With a link register, it first pushes the old one. */
static void undo_preemption(const struct arch_backend *arch, struct rule *rule)
{
    rule->is_signal_frame = true;
    if (!backend_has_link_register(arch))
        return;
    int32_t pushed = arch_word_size(arch->arch) == sizeof(uint64_t) ? 16 : 4;
    rule->cfa_offset += pushed;
    rule->return_register = registers_pc(arch->arch);
    rule_save(rule, rule->return_register, -rule->cfa_offset);
    rule_save(rule, arch->return_register, -pushed);
}

bool go_table_find_rule(const struct arch_backend *arch, const struct code_place *place,
                        struct rule *rule)
{
    uint64_t address = place->address - place->is_return;
    struct go_function function;
    if (!go_function_find(frame_tables_go(place->object), address, &function))
        return false;
    if ((function.is_top_frame && !is_named(&function, "runtime.sigtramp")) ||
        (place->is_return && starts_system_stack(&function))) {
        *rule = (struct rule){.kind = RULE_ROOT};
        return true;
    }
    int64_t size = go_function_frame_size(&function, address);
    if (size > INT32_MAX / 2)
        return false;

    /*
     * A call either pushes the return address above the frame, or the callee stores it at the
     * bottom.
     */
    int32_t pushed = backend_has_link_register(arch) ? 0 : arch_word_size(arch->arch);
    *rule = rule_from_register(registers_sp(arch->arch), size + pushed, arch->return_register);
    if (pushed || size)
        rule_save(rule, arch->return_register, pushed ? -pushed : -size);
    rule->record = size ? RECORD_KEPT : RECORD_NONE;
    if (place->is_return && is_named(&function, "runtime.systemstack"))
        *rule = (struct rule){.kind = RULE_OWN_STACK, .record = rule->record};
    else if (function.writes_sp && !is_named(&function, "runtime.clone"))
        *rule = (struct rule){.kind = RULE_OTHER_STACK, .record = rule->record};
    else if (size && is_named(&function, "runtime.asyncPreempt"))
        undo_preemption(arch, rule);
    return true;
}
