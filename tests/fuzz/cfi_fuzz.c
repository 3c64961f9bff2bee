/*
 * CFI entries, rows and expressions, through a walk. Parts: settings, the sample, instructions, the
 * CFA's expression, a register's, the code. With FLAG_RAW, .eh_frame and .eh_frame_hdr stand in
 * place of the three in the middle.
 */
#include <dwarf.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"

enum { FLAG_SIGNAL = 1, FLAG_VALUE = 2, FLAG_RAW = 4 };
enum { CODE_ROOM = 0x100, INDEX_ROOM = 0x40 };

static void put_entry(struct buffer *out, struct buffer *entry)
{
    while (entry->size % 4)
        buffer_put_u8(entry, DW_CFA_nop);
    buffer_put_u32(out, entry->size);
    buffer_put(out, entry->bytes, entry->size);
}

static void put_cie(struct buffer *out, uint8_t flags, uint8_t return_register)
{
    AUTO_BUFFER struct buffer cie = {0};
    buffer_put_u32(&cie, 0);
    buffer_put_u8(&cie, 1);
    buffer_put_string(&cie, flags & FLAG_SIGNAL ? "zRS" : "zR");
    const uint8_t rest[] = {1, 0x7c /* -4 */, return_register, 1, DW_EH_PE_udata4};
    buffer_put(&cie, rest, sizeof(rest));
    put_entry(out, &cie);
}

static void put_block(struct buffer *out, struct cursor block)
{
    buffer_put_varint(out, cursor_left(&block));
    buffer_put(out, block.at, cursor_left(&block));
}

static void put_fde(struct buffer *out, uint8_t flags, uint8_t number, struct cursor *input)
{
    AUTO_BUFFER struct buffer fde = {0};
    buffer_put_u32(&fde, out->size + 4);
    buffer_put_u32(&fde, IMAGE_FIRST);
    buffer_put_u32(&fde, CODE_ROOM);
    buffer_put_u8(&fde, 0);
    struct cursor instructions = part_next(input), cfa = part_next(input), saved = part_next(input);
    buffer_put(&fde, instructions.at, cursor_left(&instructions));
    if (cursor_left(&cfa)) {
        buffer_put_u8(&fde, DW_CFA_def_cfa_expression);
        put_block(&fde, cfa);
    }
    if (cursor_left(&saved)) {
        buffer_put_u8(&fde, flags & FLAG_VALUE ? DW_CFA_val_expression : DW_CFA_expression);
        buffer_put_varint(&fde, number);
        put_block(&fde, saved);
    }
    put_entry(out, &fde);
}

static size_t run(struct cursor input)
{
    struct cursor settings = part_next(&input), sample = part_next(&input);
    enum arch arch = ARCH_ARM64 + cursor_u8(&settings) % 3;
    uint8_t flags = cursor_u8(&settings);
    AUTO_BUFFER struct buffer frames = {0};
    struct cursor index = cursor_over(NULL, 0);
    if (flags & FLAG_RAW) {
        struct cursor entries = part_next(&input);
        buffer_put(&frames, entries.at, cursor_left(&entries));
        index = part_next(&input);
    } else {
        put_cie(&frames, flags, cursor_u8(&settings));
        put_fde(&frames, flags, cursor_u8(&settings), &input);
        buffer_put_u32(&frames, 0);
    }
    const struct image_section sections[] = {
        {".text", SHT_PROGBITS, input, CODE_ROOM},
        {".eh_frame_hdr", SHT_PROGBITS, index, INDEX_ROOM},
        {".eh_frame", SHT_PROGBITS, cursor_over(frames.bytes, frames.size), 0},
    };
    return scene_walk_sections(arch, sections, ARRAY_SIZE(sections), sample);
}

/* Each operation on two operands. A product with 0 then leaves the CFA as it would be. */
static void put_operations(seed_list *seeds)
{
    for (unsigned atom = DW_OP_dup; atom <= DW_OP_ne; atom++) {
        bool has_operand = atom == DW_OP_pick || atom == DW_OP_plus_uconst;
        if (atom == DW_OP_xderef || atom == DW_OP_bra)
            continue;
        const uint8_t rows[] = {DW_CFA_def_cfa, 31, 16, DW_CFA_offset | 30, 2};
        const uint8_t cfa[] = {DW_OP_lit1, DW_OP_const1s, 0xf9,
                               DW_OP_lit3, atom,          has_operand ? 1 : DW_OP_nop,
                               DW_OP_lit0, DW_OP_mul,     DW_OP_breg31,
                               16,         DW_OP_plus};
        struct buffer *out = seed_add(seeds);
        part_put(out, (uint8_t[]){0, 0, 30, 30}, 4);
        scene_put_sample(out, false, 8, 16);
        part_put(out, rows, sizeof(rows));
        buffer_put(out, cfa, sizeof(cfa));
    }
}

/* One arm64 function, found through the linker's index or without it. */
static void put_raw_tables(seed_list *seeds, bool is_indexed)
{
    enum { SP = 31, LR = 30, POINTER_FIELD = 4 };
    const uint8_t rows[] = {DW_CFA_def_cfa, SP, 16, DW_CFA_offset | LR, 2};
    struct cursor instructions = cursor_over(rows, sizeof(rows));
    AUTO_BUFFER struct buffer frames = {0}, index = {0};
    put_cie(&frames, 0, LR);
    const uint8_t encodings[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                 DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const int32_t fields[] = {INDEX_ROOM - POINTER_FIELD, 1, -CODE_ROOM,
                              INDEX_ROOM + (int32_t)frames.size};
    buffer_put(&index, encodings, sizeof(encodings));
    buffer_put(&index, fields, sizeof(fields));
    put_fde(&frames, 0, 0, &instructions);

    struct buffer *out = seed_add(seeds);
    part_put(out, (uint8_t[]){0, FLAG_RAW}, 2);
    scene_put_sample(out, false, 8, 16);
    part_put(out, frames.bytes, frames.size);
    part_put(out, index.bytes, is_indexed ? index.size : 0);
}

static void seed(seed_list *seeds)
{
    static const struct {
        uint8_t sp, return_register;
    } arches[] = {{31, 30}, {13, 14}, {7, 16}};
    for (size_t i = 0; i < 2 * ARRAY_SIZE(arches); i++) {
        uint8_t sp = arches[i / 2].sp, lr = arches[i / 2].return_register;
        const uint8_t rows[] = {DW_CFA_def_cfa, sp, 16, DW_CFA_offset | lr, 2};
        const uint8_t cfa[] = {DW_OP_breg0 + sp, 8, DW_OP_lit1, DW_OP_lit3, DW_OP_shl, DW_OP_plus};
        const uint8_t saved[] = {DW_OP_dup, DW_OP_bra, 1, 0, DW_OP_neg, DW_OP_lit8, DW_OP_minus};
        struct buffer *out = seed_add(seeds);
        part_put(out, (uint8_t[]){i / 2, 0, lr, lr}, 4);
        scene_put_sample(out, false, 8, 16);
        part_put(out, rows, sizeof(rows));
        part_put(out, cfa, i % 2 * sizeof(cfa));
        part_put(out, saved, i % 2 * sizeof(saved));
        buffer_put(out, (uint32_t[8]){0xd503201f}, 32);
    }
    put_operations(seeds);
    put_raw_tables(seeds, false);
    put_raw_tables(seeds, true);
}

FUZZ_TARGET(cfi, 1024);
