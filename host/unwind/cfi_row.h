/*
 * Runs an FDE's instructions up to one address. libdw can do that too, but it sizes its rows by the
 * register numbers in the file, so that a few bytes make it allocate gigabytes.
 */
#pragma once

#include "host/elf/fde.h"
#include "shared/model/registers.h"

enum { CFI_MAX_REMEMBERED_ROWS = 16 };

enum cfi_kind {
    CFI_SAME, /* also where the CFI leaves a register out */
    CFI_UNDEFINED,
    CFI_AT_OFFSET, /* from the CFA */
    CFI_IS_OFFSET,
    CFI_IN_REGISTER, /* plus an offset, for the CFA */
    CFI_AT_EXPRESSION,
    CFI_IS_EXPRESSION,
};

/* How a value of the caller's is found. */
struct cfi_cell {
    enum cfi_kind kind;
    uint32_t number; /* of the register, or of the expression's bytes */
    union {
        int64_t offset;
        const uint8_t *expression; /* in the section */
    };
};

/* Registers with higher numbers, such as vector registers, are left out. */
struct cfi_row {
    struct cfi_cell cfa; /* CFI_IN_REGISTER or CFI_IS_EXPRESSION */
    struct cfi_cell registers[REGISTER_COUNT];
};

/* False if the instructions up to there are damaged or unknown, or define no CFA. */
bool cfi_row_at(const struct fde *fde, uint64_t address, struct cfi_row *out);
