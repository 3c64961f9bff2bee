/* The instructions of a kernel's "Code:" line. */
#pragma once

#include "host/annotate/disassembler.h"
#include "host/logs/kernel_lines.h"
#include "shared/base/vector.h"

struct listed_instruction {
    size_t offset; /* in the line's bytes; the targets of branches count from there too */
    char text[sizeof(((struct decoded *)NULL)->text)];
    bool is_pc;
};

/* It starts zeroed. */
struct code_listing {
    VECTOR(struct listed_instruction) instructions;
    struct disassembler *disassembler;
    bool has_failed;
};

void code_listing_deinit(struct code_listing *listing);

/* Replaces the instructions. There are none for a NULL `code`, or without Capstone. */
void code_listing_fill(struct code_listing *listing, const struct logged_code *code,
                       const struct warning_sink *warnings);
