/* Recognizes the PLT stubs of bfd, gold, lld and mold by their instructions. */
#pragma once

#include "shared/base/cursor.h"
#include "shared/model/arch.h"

struct plt_format {
    enum arch arch;
    unsigned alignment;                        /* of a stub */
    uint32_t jump_slot, global_data, indirect; /* relocation types */

    /*
     * If a stub starts at the cursor, steps over it and returns the address of the GOT slot that it
     * jumps through; otherwise 0. `base` is the address of the cursor's first byte.
     */
    uint64_t (*decode)(struct cursor *code, uint64_t base);
};

/* NULL for an architecture whose stubs are not known. */
const struct plt_format *plt_format_of(enum arch arch);
