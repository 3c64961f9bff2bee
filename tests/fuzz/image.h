/* A sound ELF file around arbitrary sections, so that an input reaches the readers of those. */
#pragma once

#include <elf.h>

#include "shared/base/buffer.h"
#include "shared/base/cursor.h"
#include "shared/model/arch.h"

/* The whole file is one segment at IMAGE_BASE, and the first section is at IMAGE_FIRST. */
enum { IMAGE_BASE = 0x10000, IMAGE_FIRST = IMAGE_BASE + 0x100 };

struct image_section {
    const char *name;
    uint32_t type;
    struct cursor contents;
    size_t room; /* at least so much is taken up, to fix the next section's address */
};

/*
 * A symbol table's strings are the section after it. Notes, .ARM.exidx and .eh_frame_hdr get a
 * segment each.
 */
void image_put(struct buffer *out, enum arch arch, const struct image_section *sections,
               size_t count);

void image_put_symbol(struct buffer *table, enum arch arch, uint32_t name, uint64_t address,
                      uint64_t size);

/* With a build ID, and the functions "f" at IMAGE_FIRST and "__jit_debug_descriptor" after it. */
void image_put_example(struct buffer *out, enum arch arch);
