/*
 * The methods of the dex files that lie in some bytes, by the offsets of their instructions. It
 * reads versions 35 to 40 of the format, and the compact form that ART keeps in a vdex file.
 */
#pragma once

#include "shared/base/buffer.h"
#include "shared/base/vector.h"

enum { DEX_CODE_UNIT = 2 };

struct dex_header;
struct dex_code;

/* A zeroed one is empty. */
struct dex_index {
    const uint8_t *bytes;
    size_t size;
    VECTOR(struct dex_header) headers;
    VECTOR(struct dex_code) methods;
    char *map_id; /* of the mapping file that R8 wrote with this code, or NULL */
};

/* Borrows the bytes. Whatever is damaged is left out. */
void dex_index_init(struct dex_index *index, const void *bytes, size_t size);
void dex_index_deinit(struct dex_index *index);

struct dex_place {
    const char *source; /* such as "Main.kt", or NULL; it points into the bytes */
    uint32_t line;      /* or 0 */
    uint32_t start;     /* the offset of the method's first instruction */
    bool has_lines;     /* the method has a line program */
    bool is_shared;     /* other methods have the same instructions, so there is no line */
};

/* False if no method has an instruction there. Appends "package.Class.method" to `name`. */
bool dex_index_find(const struct dex_index *index, uint64_t offset, struct buffer *name,
                    struct dex_place *place);
