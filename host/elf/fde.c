/* DWARF 5, section 6.4.1; for .eh_frame, the Linux Standard Base's "Exception Frames". */
#include "host/elf/fde.h"

#include <dwarf.h>

enum { ENCODING_FORMAT = 0x0f };

static uint64_t read_value(struct cursor *cursor, uint8_t encoding, const unsigned char *ident)
{
    switch (encoding & ENCODING_FORMAT) {
    case DW_EH_PE_absptr:
        return cursor_uint(cursor, ident[EI_CLASS] == ELFCLASS32 ? 4 : 8);
    case DW_EH_PE_uleb128:
        return cursor_varint(cursor);
    case DW_EH_PE_sleb128:
        return cursor_signed_varint(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t encoded_pointer_read(struct cursor *cursor, uint8_t encoding, const unsigned char *ident,
                              uint64_t place)
{
    uint64_t address = read_value(cursor, encoding, ident);
    if ((encoding & ~ENCODING_FORMAT) == DW_EH_PE_pcrel)
        address += place;
    else if (encoding & ~ENCODING_FORMAT)
        cursor_fail(cursor);
    return ident[EI_CLASS] == ELFCLASS32 ? (uint32_t)address : address;
}

uint64_t fde_read_address(const struct fde *fde, struct cursor *instructions)
{
    const struct frame_section *section = fde->section;
    uint64_t place = section->address + (instructions->at - (const uint8_t *)section->data.d_buf);
    return encoded_pointer_read(instructions, fde->cie.encoding, section->ident, place) &
           section->address_mask;
}

static bool read_augmentation(const Dwarf_CIE *raw, const unsigned char *ident, struct cie *cie)
{
    cie->has_augmentation_size = raw->augmentation[0] == 'z';
    struct cursor data = cursor_over(raw->augmentation_data, raw->augmentation_data_size);
    for (const char *letter = raw->augmentation; *letter; letter++) {
        if (*letter == 'L')
            cursor_u8(&data);
        else if (*letter == 'P')
            read_value(&data, cursor_u8(&data), ident);
        else if (*letter == 'R')
            cie->encoding = cursor_u8(&data);
        else if (*letter == 'S')
            cie->is_signal_frame = true;
    }
    return !data.failed;
}

static bool read_cie(const struct frame_section *section, uint64_t offset, struct cie *out)
{
    Elf_Data data = section->data;
    if (offset >= data.d_size)
        return false;
    if (data.d_size - offset > CIE_MAX_SIZE)
        data.d_size = offset + CIE_MAX_SIZE;
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;
    if (dwarf_next_cfi(section->ident, &data, section->is_eh_frame, offset, &next, &entry) ||
        !dwarf_cfi_cie_p(&entry))
        return false;
    const Dwarf_CIE *raw = &entry.cie;
    if (raw->initial_instructions_end < raw->initial_instructions)
        return false;
    *out = (struct cie){
        .instructions = cursor_over(raw->initial_instructions,
                                    raw->initial_instructions_end - raw->initial_instructions),
        .code_alignment = raw->code_alignment_factor,
        .data_alignment = raw->data_alignment_factor,
        .return_register = raw->return_address_register,
        .encoding = DW_EH_PE_absptr,
    };
    return read_augmentation(raw, section->ident, out);
}

bool fde_read(const struct frame_section *section, uint64_t offset, struct fde *out, uint64_t *next)
{
    Elf_Data data = section->data;
    *next = data.d_size;
    if (offset >= data.d_size)
        return false;
    Dwarf_CFI_Entry entry;
    Dwarf_Off after = 0;
    int status =
        dwarf_next_cfi(section->ident, &data, section->is_eh_frame, offset, &after, &entry);
    if (status <= 0 && after > offset)
        *next = after;
    if (status || dwarf_cfi_cie_p(&entry) || entry.fde.end < entry.fde.start ||
        entry.fde.end - entry.fde.start > FDE_MAX_SIZE ||
        !read_cie(section, entry.fde.CIE_pointer, &out->cie))
        return false;

    struct cursor body = cursor_over(entry.fde.start, entry.fde.end - entry.fde.start);
    out->section = section;
    out->start = fde_read_address(out, &body);
    out->end = out->start + read_value(&body, out->cie.encoding, section->ident);
    if (out->cie.has_augmentation_size)
        cursor_take(&body, cursor_varint(&body));
    out->instructions = body;
    /* The entries of functions that the linker discarded start at 0. */
    return !body.failed && out->start && out->start < out->end;
}
