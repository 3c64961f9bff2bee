/* The opcode maps are those of Intel's manual, volume 2, appendix A. */
#include "host/arch/x86_encoding.h"

enum { LONGEST = 15, REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

/*
 * What follows each opcode. m is a ModRM byte; 1, 2, 3 and 4 are immediates of that size; z is one
 * of the operand's size up to 4, and v up to 8; a is an address. B and Z are m with 1 and with z.
 * p is a prefix, and x is invalid.
 */
static const char one_byte_map[] = "mmmm1zxxmmmm1zx.mmmm1zxxmmmm1zxx"
                                   "mmmm1zpxmmmm1zpxmmmm1zpxmmmm1zpx"
                                   "pppppppppppppppp................"
                                   "xx.mppppzZ1B....1111111111111111"
                                   "BZxBmmmmmmmmmmmm..........x....."
                                   "aaaa....1z......11111111vvvvvvvv"
                                   "BB2...BZ3.2..1x.mmmmxxx.mmmmmmmm"
                                   "1111111144x1....p.pp..mm......mm";
static const char two_byte_map[] = "mmmmx.....x.xm.Bmmmmmmmmmmmmmmmm"
                                   "mmmmxxxxmmmmmmmm......x..x.xxxxx"
                                   "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmmBBBBmmm.mmxxmmmm"
                                   "4444444444444444mmmmmmmmmmmmmmmm"
                                   "...mBmxx...mBmmmmmmmmmmmmmBmmmmm"
                                   "mmBmBBBm........mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm";
_Static_assert(sizeof(one_byte_map) == 257 && sizeof(two_byte_map) == 257, "one for each opcode");

static int32_t take_signed(struct cursor *code, unsigned size)
{
    struct cursor field = cursor_slice(code, size);
    return size == 1 ? (int8_t)cursor_u8(&field) : size >= 4 ? (int32_t)cursor_u32(&field) : 0;
}

/* `first` is the byte after the prefixes. It may open an escape, or a VEX or an EVEX prefix. */
static unsigned take_opcode(struct cursor *code, uint8_t first)
{
    unsigned map = 1;
    if (first == 0x0f) {
        uint8_t second = cursor_u8(code);
        if (second != 0x38 && second != 0x3a)
            return map << 8 | second;
        map = second == 0x38 ? 2 : 3;
    } else if (first == 0xc4 || first == 0x62) {
        map = cursor_u8(code) & 7 ?: 2;
        cursor_take(code, first == 0x62 ? 2 : 1);
    } else if (first == 0xc5) {
        cursor_u8(code);
    } else {
        return first;
    }
    return map << 8 | cursor_u8(code);
}

static void take_operands(struct cursor *code, unsigned rex, struct x86_instruction *out)
{
    uint8_t modrm = cursor_u8(code);
    unsigned mode = modrm >> 6, low = modrm & 7, high = rex & REX_B ? 8 : 0;
    out->reg = (modrm >> 3 & 7) | (rex & REX_R ? 8 : 0);
    if (mode == 3) {
        out->operand = low | high;
        return;
    }
    out->is_relative = !mode && low == 5;
    bool has_index = false;
    if (low == 4) {
        uint8_t sib = cursor_u8(code);
        has_index = (sib >> 3 & 7) != 4 || (rex & REX_X);
        low = sib & 7;
    }
    bool has_base = mode || low != 5;
    if (has_base && !has_index)
        out->base = low | high;
    out->displacement = take_signed(code, mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0);
}

static unsigned immediate_size(char form, bool is_short, const struct x86_instruction *instruction)
{
    /* Of its group, only test has an immediate. */
    if ((instruction->opcode | 1) == 0xf7 && (instruction->reg & 7) < 2)
        form = instruction->opcode & 1 ? 'Z' : 'B';
    if (form == 'a' || (form == 'v' && instruction->is_wide))
        return 8;
    if (form == 'z' || form == 'Z' || form == 'v')
        return is_short && !instruction->is_wide ? 2 : 4;
    return form == 'B' ? 1 : form >= '1' && form <= '4' ? form - '0' : 0;
}

bool x86_decode(struct cursor code, struct x86_instruction *out)
{
    const uint8_t *start = code.at;
    unsigned rex = 0;
    bool is_short = false;
    uint8_t first = cursor_u8(&code);
    for (int count = 0; one_byte_map[first] == 'p' && count < LONGEST; count++) {
        rex = first >> 4 == 4 ? first : 0;
        is_short |= first == 0x66;
        first = cursor_u8(&code);
    }
    *out = (struct x86_instruction){.opcode = take_opcode(&code, first),
                                    .is_wide = rex & REX_W,
                                    .in_opcode = (first & 7) | (rex & REX_B ? 8 : 0),
                                    .reg = X86_NO_REGISTER,
                                    .operand = X86_NO_REGISTER,
                                    .base = X86_NO_REGISTER};
    unsigned map = out->opcode >> 8;
    const char *forms = !map ? one_byte_map : two_byte_map;
    char form = (char)(map < 2 ? forms[out->opcode & 0xff] : map == 3 ? 'B' : 'm');
    if (form == 'm' || form == 'B' || form == 'Z')
        take_operands(&code, rex, out);
    out->immediate = take_signed(&code, immediate_size(form, is_short, out));
    out->size = code.at - start;
    return !code.failed && form != 'x' && form != 'p';
}
