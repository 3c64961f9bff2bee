/*
 * Machine code as text, by Capstone. The library is loaded on demand: linked, its 77,000
 * relocations would slow the start of every other command.
 */
#pragma once

#include <stdint.h>

#include "shared/base/error.h"
#include "shared/model/arch.h"

/* How to read some bytes. With ARCH_UNKNOWN they are data. */
struct code_mode {
    enum arch arch;
    bool is_thumb;
};

struct decoded {
    size_t size;
    char text[200];
    bool is_call, has_target; /* a direct branch or call has a target */
    uint64_t target;
};

struct disassembler;

struct error *disassembler_create(struct disassembler **out);
void disassembler_destroy(struct disassembler *disassembler);

/*
 * Decodes one instruction of at most `size` bytes, which is not 0. Invalid bytes come out as a
 * directive. Call it in the order of addresses, so that Thumb's IT blocks are followed.
 */
struct decoded disassembler_decode(struct disassembler *disassembler, struct code_mode mode,
                                   const uint8_t *bytes, size_t size, uint64_t address);
