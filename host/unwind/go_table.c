#include "host/unwind/go_table.h"

#include "host/objects/frame_tables.h"

bool go_table_find_rule(const struct unwind_arch *arch, const struct code_place *place,
                        struct rule *rule)
{
    uint64_t address = place->address - place->is_return;
    struct go_function function;
    if (!go_function_find(frame_tables_go(place->object), address, &function))
        return false;
    if (function.is_top_frame) {
        *rule = (struct rule){.kind = RULE_ROOT};
        return true;
    }
    int64_t size = go_function_frame_size(&function, address);
    if (function.writes_sp || size > INT32_MAX / 2)
        return false;

    /* A call either pushes the return address above the frame, or the frame keeps it lowest. */
    int32_t pushed =
        arch->return_register == registers_pc(arch->arch) ? arch_word_size(arch->arch) : 0;
    *rule = rule_from_register(registers_sp(arch->arch), size + pushed, arch->return_register);
    if (pushed || size)
        rule_save(rule, arch->return_register, pushed ? -pushed : -size);
    return true;
}
