#include "host/unwind/cfi.h"

#include "host/objects/frame_tables.h"
#include "host/unwind/cfi_row.h"
#include "host/unwind/dex_marker.h"
#include "shared/base/alloc.h"

static bool fits_offset(int64_t offset)
{
    return offset > -INT32_MAX / 2 && offset < INT32_MAX / 2;
}

static enum rule_kind reduce(const struct cfi_row *row, const struct arch_backend *arch,
                             struct rule *rule)
{
    if (row->registers[rule->return_register].kind == CFI_UNDEFINED)
        return RULE_ROOT;
    bool reduces = row->cfa.kind == CFI_IN_REGISTER && row->cfa.number < REGISTER_COUNT &&
                   fits_offset(row->cfa.offset);
    unsigned pc = registers_pc(arch->arch), last = rule->return_register == pc ? pc : pc - 1;
    for (unsigned number = 0; number <= last; number++) {
        const struct cfi_cell *cell = &row->registers[number];
        if (cell->kind == CFI_AT_OFFSET && fits_offset(cell->offset))
            rule_save(rule, number, (int32_t)cell->offset);
        else if (cell->kind == CFI_IS_OFFSET)
            reduces &= number == registers_sp(arch->arch) && !cell->offset;
        else
            reduces &= cell->kind == CFI_SAME || cell->kind == CFI_UNDEFINED;
    }
    if (!reduces)
        return RULE_EXPRESSIONS;
    rule->cfa_register = row->cfa.number;
    rule->cfa_offset = (int32_t)row->cfa.offset;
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

bool cfi_find_rule(const struct arch_backend *arch, const struct code_place *place,
                   struct rule *rule)
{
    /* A return address may be the first byte of the next function. */
    uint64_t address = place->address - place->is_return;
    if (arch->cfi_lag && !place->is_return)
        address += arch->cfi_lag(place);
    *rule = (struct rule){0};
    struct fde fde;
    struct cfi_row row;
    if (!frame_tables_find(place->object, address, &fde) ||
        fde.cie.return_register >= REGISTER_COUNT || !cfi_row_at(&fde, address, &row))
        return false;
    rule->return_register = fde.cie.return_register;
    rule->is_signal_frame = fde.cie.is_signal_frame;
    dex_marker_take(&fde, &row, rule);
    rule->kind = reduce(&row, arch, rule);
    if (rule->kind == RULE_EXPRESSIONS)
        rule->row = must_memdup(&row, sizeof(row));
    else
        enclose_return_address(rule, arch_word_size(arch->arch));
    return true;
}
