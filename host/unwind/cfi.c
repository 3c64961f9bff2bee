#include "host/unwind/cfi.h"

#include <dwarf.h>

#include "host/unwind/row_cache.h"

struct object_cfi {
    Dwarf_CFI *eh_frame;
    struct row_cache rows;
};

void cfi_deinit(struct cfi *cfi)
{
    table_for_each (entry, &cfi->by_object) {
        struct object_cfi *parsed = table_entry_pointer(entry);
        row_cache_deinit(&parsed->rows);
        free(parsed);
    }
    table_deinit(&cfi->by_object);
    rule_pool_deinit(&cfi->rules);
}

static struct object_cfi *cfi_of(struct cfi *cfi, struct object *object)
{
    struct object_cfi *parsed = table_get_pointer(&cfi->by_object, object_index(object));
    if (!parsed) {
        parsed = must_calloc(1, sizeof(*parsed));
        parsed->eh_frame = object_eh_frame(object);
        table_put_pointer(&cfi->by_object, object_index(object), parsed);
    }
    return parsed;
}

static Dwarf_Frame *find_row(Dwarf_CFI *eh_frame, struct object *object, uint64_t address)
{
    Dwarf_Frame *row = NULL;
    if (!dwarf_cfi_addrframe(eh_frame, address, &row))
        return row;
    Dwarf *debug = object_debug_frame(object);
    return debug && !dwarf_cfi_addrframe(dwarf_getcfi(debug), address, &row) ? row : NULL;
}

static bool fits_offset(uint64_t value)
{
    return value + INT32_MAX / 2 < INT32_MAX;
}

/* libdw spells "at CFA + n" as DW_OP_call_frame_cfa, then DW_OP_plus_uconst unless n is 0. */
static bool reduce_register(const Dwarf_Op *ops, size_t count, unsigned number, bool is_sp,
                            struct rule *rule)
{
    if (!count)
        return true; /* libdw calls a register undefined if the CFI merely leaves it out */
    if (ops[0].atom != DW_OP_call_frame_cfa || count > 2)
        return false;
    if (count == 2 && ops[1].atom == DW_OP_stack_value)
        return is_sp;
    uint64_t offset = count == 2 ? ops[1].number : 0;
    rule_save(rule, number, (int32_t)offset);
    return count == 1 || (ops[1].atom == DW_OP_plus_uconst && fits_offset(offset));
}

static enum rule_kind reduce(Dwarf_Frame *row, const struct unwind_arch *arch, struct rule *rule)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    bool reduces = true;
    /* On 32-bit ARM libdw adds "pc is in lr", which the return register says already. */
    unsigned pc = registers_pc(arch->arch), last = rule->return_register == pc ? pc : pc - 1;
    for (unsigned number = 0; number <= last; number++) {
        if (dwarf_frame_register(row, number, storage, &ops, &count))
            return RULE_NONE;
        bool undefined = !count && ops;
        if (undefined && number == rule->return_register && number == arch->return_register)
            return RULE_ROOT;
        reduces &= reduce_register(ops, count, number, number == registers_sp(arch->arch), rule);
    }
    if (dwarf_frame_cfa(row, &ops, &count) || !count)
        return RULE_NONE;
    if (!reduces || count != 1 || ops[0].atom != DW_OP_bregx || ops[0].number >= REGISTER_COUNT ||
        !fits_offset(ops[0].number2))
        return RULE_EXPRESSIONS;
    rule->cfa_register = ops[0].number;
    rule->cfa_offset = (int32_t)ops[0].number2;
    return RULE_OFFSETS;
}

/*
 * glibc's arm64 _dl_runtime_resolve has its return address above its CFA, which leaves out what the
 * PLT pushed for it. No frame can end below its own return address.
 */
static void enclose_return_address(struct rule *rule, unsigned word_size)
{
    int32_t offset = rule->offsets[rule->return_register];
    if (rule->is_signal_frame || !rule_saves(rule, rule->return_register) || offset < 0 ||
        offset > (int32_t)word_size)
        return;
    int32_t shift = offset + word_size;
    rule->cfa_offset += shift;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        rule->offsets[number] -= shift;
}

bool cfi_find_rule(struct cfi *cfi, const struct unwind_arch *arch, const struct code_place *place,
                   struct rule *rule)
{
    /* A return address may be the first byte of the next function. */
    uint64_t address = place->address - place->is_return, end = 0;
    if (arch->cfi_lag && !place->is_return)
        address += arch->cfi_lag(place);
    struct object_cfi *parsed = cfi_of(cfi, place->object);
    const struct rule *known = row_cache_find(&parsed->rows, address);
    *rule = known ? *known : (struct rule){0};
    if (known)
        return true;

    AUTO_FREE Dwarf_Frame *row = find_row(parsed->eh_frame, place->object, address);
    /* After DW_CFA_restore_state libdw gives too early a start, so only the end is trusted. */
    int return_register = row ? dwarf_frame_info(row, NULL, &end, &rule->is_signal_frame) : -1;
    if (return_register < 0 || return_register >= REGISTER_COUNT)
        return false;
    rule->return_register = return_register;
    rule->kind = reduce(row, arch, rule);
    if (rule->kind == RULE_EXPRESSIONS) {
        rule->row = TAKE(row);
    } else if (rule->kind != RULE_NONE) {
        enclose_return_address(rule, arch_word_size(arch->arch));
        row_cache_add(&parsed->rows, address, end, rule_pool_keep(&cfi->rules, rule));
    }
    return rule->kind != RULE_NONE;
}
