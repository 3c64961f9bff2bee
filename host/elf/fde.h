/* The entries of a .eh_frame or a .debug_frame, which libdw splits into their fields. */
#pragma once

#include <elfutils/libdw.h>

#include "shared/base/cursor.h"

/* Far above what compilers write. They bound the time of one lookup. */
enum { CIE_MAX_SIZE = 1 << 10, FDE_MAX_SIZE = 1 << 20 };

struct frame_section {
    const unsigned char *ident; /* of its ELF file */
    Elf_Data data;
    uint64_t address;
    uint64_t address_mask; /* clears the Thumb bit */
    bool is_eh_frame;
};

struct cie {
    struct cursor instructions;
    uint64_t code_alignment, return_register;
    int64_t data_alignment;
    uint8_t encoding; /* of its FDEs' addresses */
    bool has_augmentation_size, is_signal_frame;
};

/* Its cursors point into the section. */
struct fde {
    const struct frame_section *section;
    struct cie cie;
    uint64_t start, end; /* link-time addresses; `end` is outside */
    struct cursor instructions;
};

/*
 * False unless the entry at `offset` is a sound FDE of live code. `*next` becomes the offset of the
 * following entry, or the section's size.
 */
bool fde_read(const struct frame_section *section, uint64_t offset, struct fde *out,
              uint64_t *next);

/* An address among the FDE's instructions, as DW_CFA_set_loc has. */
uint64_t fde_read_address(const struct fde *fde, struct cursor *instructions);

/* A pointer with a DW_EH_PE encoding, absolute or from `place`, which is its own address. */
uint64_t encoded_pointer_read(struct cursor *cursor, uint8_t encoding, const unsigned char *ident,
                              uint64_t place);
