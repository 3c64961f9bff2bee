#include "host/views/log/code_listing.h"

void code_listing_deinit(struct code_listing *listing)
{
    vector_deinit(&listing->instructions);
    if (listing->disassembler)
        disassembler_destroy(listing->disassembler);
}

/* False if an instruction reaches across the pc. */
static bool decode_from(struct code_listing *listing, const struct logged_code *code, size_t at)
{
    listing->instructions.count = 0;
    while (at < code->size) {
        struct decoded decoded = disassembler_decode(listing->disassembler,
                                                     (struct code_mode){code->arch, code->is_thumb},
                                                     code->bytes + at, code->size - at, at);
        if (at < code->pc && at + decoded.size > code->pc)
            return false;
        struct listed_instruction *listed = vector_push(
            &listing->instructions, (struct listed_instruction){at, .is_pc = at == code->pc});
        memcpy(listed->text, decoded.text, sizeof(listed->text));
        at += decoded.size;
    }
    return true;
}

void code_listing_fill(struct code_listing *listing, const struct logged_code *code,
                       const struct warning_sink *warnings)
{
    listing->instructions.count = 0;
    if (!code || listing->has_failed)
        return;
    AUTO_ERROR struct error *error =
        listing->disassembler ? NULL : disassembler_create(&listing->disassembler);
    if (error) {
        warning_emit(warnings, "%s", error->message);
        listing->has_failed = true;
        return;
    }
    /* Where instructions vary in length, the line can begin in the middle of one. */
    size_t step = code->is_thumb ? sizeof(uint16_t) : 1;
    for (size_t start = 0; !decode_from(listing, code, start); start += step)
        continue;
}
