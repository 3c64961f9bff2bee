/* Finds a descriptor among the symbols of a mapped ELF file, without libelf. */
#pragma once

#include "agent/facts/jit_process.h"
#include "shared/base/table.h"

struct gdb_descriptor {
    uint64_t address;
    uint8_t word_size;
    uint8_t u64_alignment; /* 4 on 32-bit x86, else 8 */
};

/* `known` starts zeroed, and remembers a bounded number of files, so that each is searched once. */
bool gdb_descriptor_find(struct table *known, struct jit_process *process,
                         const struct jit_mapping *mapping, const char *name,
                         struct gdb_descriptor *out);
