#include "host/arch/code_path.h"

#include <stddef.h>

enum { LARGEST_FRAME = 1 << 28 };

struct value value_plus(struct value value, uint32_t amount)
{
    if (amount && value.kind != VALUE_CONSTANT && value.kind != VALUE_OFFSET)
        return UNKNOWN_VALUE;
    value.offset = (int32_t)((uint32_t)value.offset + amount);
    return value;
}

struct value value_add(struct value a, struct value b, bool subtracts)
{
    if (b.kind == VALUE_CONSTANT)
        return value_plus(a, subtracts ? -(uint32_t)b.offset : (uint32_t)b.offset);
    return a.kind == VALUE_CONSTANT && !subtracts ? value_plus(b, a.offset) : UNKNOWN_VALUE;
}

struct code_path path_begin(uint64_t address)
{
    struct code_path path = {.address = address};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        path.registers[number] = value_of_register(number);
    return path;
}

static size_t store_index(const struct code_path *path, struct value address)
{
    size_t index = 0;
    while (index < path->store_count && !value_equal(path->stores[index].address, address))
        index++;
    return index;
}

struct value path_load(const struct code_path *path, struct value address)
{
    if (address.kind != VALUE_OFFSET)
        return UNKNOWN_VALUE;
    size_t index = store_index(path, address);
    return index < path->store_count ? path->stores[index].value
                                     : (struct value){VALUE_LOADED, address.base, address.offset};
}

/* Registers are saved before anything else is stored, so a full list drops only local variables. */
void path_store(struct code_path *path, struct value address, struct value value)
{
    size_t index = store_index(path, address);
    if (address.kind != VALUE_OFFSET || index == PATH_STORES)
        return;
    path->stores[index] = (struct path_store){address, value};
    path->store_count += index == path->store_count;
}

void path_call(struct code_path *path, const struct convention *convention)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (number != convention->sp && !(convention->preserved >> number & 1))
            path->registers[number] = UNKNOWN_VALUE;
    }
    path->has_called = true;
}

static bool is_near(struct value value)
{
    return value.offset > -LARGEST_FRAME && value.offset < LARGEST_FRAME;
}

static bool note_restored(struct rule *rule, const struct convention *convention, unsigned number,
                          struct value value)
{
    if (value.kind != VALUE_LOADED || value.base != rule->cfa_register || !is_near(value))
        return value_equal(value, value_of_register(number));
    rule_save(rule, number, value.offset - rule->cfa_offset);
    return value.base != convention->sp || value.offset >= 0;
}

bool path_rule_at_start(const struct code_path *path, const struct convention *convention,
                        struct rule *rule)
{
    struct value sp = path->registers[convention->sp];
    if (sp.kind < VALUE_OFFSET || !is_near(sp) || (sp.base == convention->sp && sp.offset < 0))
        return false;
    *rule = rule_from_register(sp.base, sp.offset, convention->lr);
    if (sp.kind == VALUE_LOADED) /* as in an APCS frame */
        rule_save(rule, convention->sp, 0);
    for (uint64_t left = convention->preserved | UINT64_C(1) << convention->lr; left;
         left &= left - 1) {
        unsigned number = __builtin_ctzll(left);
        if (!note_restored(rule, convention, number, path->registers[number]))
            return false;
    }
    return true;
}

/* A slot that has been popped no longer counts. */
static bool note_saved(const struct code_path *path, const struct convention *convention,
                       unsigned number, struct rule *rule)
{
    struct value sp = path->registers[convention->sp], own = value_of_register(number);
    for (size_t i = 0; i < path->store_count; i++) {
        struct value address = path->stores[i].address;
        if (value_equal(path->stores[i].value, own) && address.base == convention->sp &&
            address.offset < 0 && (sp.kind != VALUE_OFFSET || address.offset >= sp.offset)) {
            rule_save(rule, number, address.offset);
            return true;
        }
    }
    return value_equal(path->registers[number], own);
}

bool path_rule_at_end(const struct code_path *path, const struct convention *convention,
                      unsigned cfa_register, struct rule *rule)
{
    struct value base = path->registers[cfa_register];
    if (base.kind != VALUE_OFFSET || base.base != convention->sp || base.offset > 0 ||
        !is_near(base))
        return false;
    *rule = rule_from_register(cfa_register, -base.offset, convention->lr);
    /* A function that never returns need not preserve the others. */
    for (uint64_t left = convention->preserved; left; left &= left - 1)
        note_saved(path, convention, __builtin_ctzll(left), rule);
    return note_saved(path, convention, convention->lr, rule);
}
