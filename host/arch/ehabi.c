#include "host/arch/ehabi.h"

#include "host/arch/arm_code.h"
#include "host/objects/exidx.h"

enum { FINISH = 0xb0, MAX_OPCODES = 3 + 255 * ARM_WORD };

struct opcodes {
    uint8_t bytes[MAX_OPCODES];
    size_t count;
};

static void append(struct opcodes *opcodes, uint32_t word, unsigned count)
{
    while (count--)
        opcodes->bytes[opcodes->count++] = word >> 8 * count;
}

static bool read_opcodes(struct object *object, const struct exidx_entry *entry,
                         struct opcodes *opcodes)
{
    enum { COMPACT = 0x80 };
    uint32_t word = entry->word, more_words = 0;
    struct cursor extab = cursor_over(NULL, 0);
    if (!(word >> 24 & COMPACT)) {
        size_t size = 0;
        const uint8_t *bytes =
            object_bytes_at(object, exidx_target(entry->word_address, word), &size);
        extab = cursor_over(bytes, size);
        word = cursor_u32(&extab);
    }
    if (word >> 24 == COMPACT) {
        append(opcodes, word, 3);
    } else if (word >> 24 == COMPACT + 1 || word >> 24 == COMPACT + 2) {
        more_words = word >> 16 & 0xff;
        append(opcodes, word, 2);
    } else if (word >> 24 < COMPACT) {
        /*
         * The first word was a personality routine. Those of gcc, clang and Rust share this layout.
         */
        word = cursor_u32(&extab);
        more_words = word >> 24;
        append(opcodes, word, 3);
    } else {
        return false;
    }
    while (more_words--)
        append(opcodes, cursor_u32(&extab), ARM_WORD);
    return !extab.failed;
}

static bool skip(struct code_path *path, uint32_t bytes)
{
    path->registers[ARM_SP] = value_plus(path->registers[ARM_SP], bytes);
    return true;
}

static bool pop(struct code_path *path, unsigned mask)
{
    arm_transfer_many(path, ARM_SP, mask, ARM_LOADS | ARM_ADDS | ARM_WRITES_BACK);
    return mask;
}

/* The operand is a first register and a count less one, of 16 registers of 8 bytes. */
static bool skip_range(struct code_path *path, uint8_t operand, unsigned padding)
{
    return (operand >> 4) + (operand & 15) < 16 && skip(path, 8 * ((operand & 15) + 1) + padding);
}

static bool run_with_operand(struct code_path *path, uint8_t opcode, struct cursor *rest)
{
    if (opcode == 0xb2)
        return skip(path, 0x204 + (cursor_varint(rest) << 2));
    uint8_t operand = cursor_u8(rest);
    switch (opcode) {
    case 0xb1: /* r0 to r3 */
        return operand < 16 && pop(path, operand);
    case 0xb3: /* VFP, by FSTMFDX */
        return skip_range(path, operand, ARM_WORD);
    case 0xc6: /* iWMMXt data */
    case 0xc8: /* VFP from d16 on */
    case 0xc9: /* VFP */
        return skip_range(path, operand, 0);
    case 0xc7: /* iWMMXt control */
        return operand && operand < 16 && skip(path, ARM_WORD * __builtin_popcount(operand));
    default:
        return false;
    }
}

static bool run_opcode(struct code_path *path, uint8_t opcode, struct cursor *rest)
{
    unsigned low = opcode & 15, count = (opcode & 7) + 1;
    switch (opcode) {
    case 0x00 ... 0x3f:
        return skip(path, ARM_WORD * (opcode + 1));
    case 0x40 ... 0x7f:
        return skip(path, -ARM_WORD * (opcode - 0x40 + 1));
    case 0x80 ... 0x8f: /* an empty mask refuses to unwind */
        return pop(path, (low << 8 | cursor_u8(rest)) << 4);
    case 0x90 ... 0x9f:
        path->registers[ARM_SP] = path->registers[low];
        return low != ARM_SP && low != ARM_PC;
    case 0xa0 ... 0xaf:
        return pop(path, ((1U << count) - 1) << 4 | (low >> 3) << ARM_LR);
    case 0xb8 ... 0xbf: /* VFP from d8 on, by FSTMFDX */
        return skip(path, 8 * count + ARM_WORD);
    case 0xc0 ... 0xc5: /* iWMMXt from wR10 on */
    case 0xd0 ... 0xd7: /* VFP from d8 on */
        return skip(path, 8 * count);
    default:
        return run_with_operand(path, opcode, rest);
    }
}

bool ehabi_unwind(struct object *object, uint64_t address, struct code_path *path)
{
    struct exidx table = exidx_of(object);
    struct exidx_entry entry;
    struct opcodes opcodes = {0};
    if (!exidx_find(&table, address, &entry) || entry.word == EXIDX_CANTUNWIND ||
        !read_opcodes(object, &entry, &opcodes))
        return false;
    struct cursor rest = cursor_over(opcodes.bytes, opcodes.count);
    path->registers[ARM_PC] = UNKNOWN_VALUE;
    for (uint8_t opcode; cursor_left(&rest) && (opcode = cursor_u8(&rest)) != FINISH;) {
        if (!run_opcode(path, opcode, &rest))
            return false;
    }
    if (path->registers[ARM_PC].kind)
        path->registers[ARM_LR] = path->registers[ARM_PC];
    return !rest.failed;
}
