/* See CFI_DEFINE_DEX_PC_WITH_OFFSET in ART's runtime/interpreter/cfi_asm_support.h. */
#include "host/unwind/dex_marker.h"

#include <dwarf.h>

/* The register that the cell says it is in, or REGISTER_COUNT if the cell is no marker. */
static uint64_t read_marker(const struct cfi_cell *cell)
{
    static const uint8_t marker[] = {DW_OP_const4u, 'D', 'E', 'X', '1', DW_OP_drop, DW_OP_bregx};
    if (cell->kind != CFI_IS_EXPRESSION)
        return REGISTER_COUNT;
    struct cursor code = cursor_over(cell->expression, cell->number);
    const uint8_t *start = cursor_take(&code, sizeof(marker));
    uint64_t number = cursor_varint(&code);
    bool is_marker = start && !memcmp(start, marker, sizeof(marker)) &&
                     !cursor_signed_varint(&code) && !code.failed && !cursor_left(&code);
    return is_marker ? number : REGISTER_COUNT;
}

void dex_marker_take(const struct fde *fde, struct cfi_row *row, struct rule *rule)
{
    /* The interpreter that is written in C++ is marked by a stub, which knows only the method. */
    enum { LONGEST_STUB = 64 };
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        uint64_t holder = read_marker(&row->registers[number]);
        if (holder >= REGISTER_COUNT)
            continue;
        row->registers[number] = (struct cfi_cell){.kind = CFI_SAME};
        rule->dex_register = holder;
        rule->dex_marker = fde->end - fde->start <= LONGEST_STUB ? DEX_METHOD : DEX_INSTRUCTION;
    }
}

void dex_marker_follow(const struct walk_input *input, struct frame_state *state, struct walk *walk)
{
    const struct rule *rule = walk_last_site(walk)->rule;
    uint64_t address = 0;
    if (frame_register(state, rule->dex_register, &address) != STACK_GOES_ON)
        return;
    address &= input->target.address_mask;
    const struct mapping *mapping = address_space_find(&input->scope.process->code, address);
    if (!mapping || !((const struct code_file *)mapping->file)->bytecode)
        return;
    address = rule->dex_marker == DEX_METHOD ? address | 1 : address;
    struct site *site = sites_find(input->sites, &input->scope, address, false);
    if (site_is_bytecode(site) && !site->is_between_methods)
        walk->methods[walk->method_count++] = (struct walk_method){site, walk->count - 1};
}

void dex_marker_replace_frames(struct walk *walk)
{
    for (size_t i = 0; i < walk->method_count; i++)
        walk->frames[walk->methods[i].frame].site = walk->methods[i].site;
}
