/* Splits an x86-64 instruction into its fields, as far as a reader of frames needs them. */
#pragma once

#include "shared/base/cursor.h"

enum { X86_RSP = 4, X86_RBP = 5, X86_NO_REGISTER = 0xff };

/* Registers are numbered as the encoding numbers them, with the REX bits. */
struct x86_instruction {
    uint8_t size;
    uint16_t opcode;   /* with its opcode map in the high byte: 0x105 is 0f 05 */
    bool is_wide;      /* REX.W */
    uint8_t in_opcode; /* the register that the opcode's low bits would name */
    uint8_t reg;       /* ModRM's, which may extend the opcode instead */
    uint8_t operand;   /* ModRM's other operand, if it is a register */
    uint8_t base;      /* if that is memory at just a base register and the displacement */
    bool is_relative;  /* or if it is memory relative to the pc */
    int32_t displacement, immediate;
};

/* False for an instruction that is invalid, or runs past the end. */
bool x86_decode(struct cursor code, struct x86_instruction *out);
