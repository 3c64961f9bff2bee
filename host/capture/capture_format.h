/* The layout of a capture file. See docs/internals/formats.md. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <xxhash.h>

#define CAPTURE_MAGIC "FARSTACK"
enum { CAPTURE_VERSION = 2, BLOCK_MARKER = 0x4b4c42f5, BLOCK_MAX_SIZE = 2000 << 20 };

struct capture_header {
    char magic[8];
    uint32_t version;
    char release[12]; /* of the writer, so that an older reader can say what it takes */
};

/* Whether a file's first 8 bytes are the magic number, with at most one byte damaged. */
static inline bool capture_magic_is_near(const void *bytes)
{
    unsigned wrong = 0;
    for (size_t i = 0; i < sizeof(CAPTURE_MAGIC) - 1; i++)
        wrong += ((const char *)bytes)[i] != CAPTURE_MAGIC[i];
    return wrong <= 1;
}

/* A reader passes over kinds that it does not know. */
enum block_kind {
    BLOCK_FACT = 1,
    BLOCK_CHUNK = 2,
    BLOCK_PROFILE = 3,
    BLOCK_PROFILE_ROWS = 4,
    /* they precede their profile */
};

static inline bool block_is_of_profile(uint32_t kind)
{
    return kind == BLOCK_PROFILE || kind == BLOCK_PROFILE_ROWS;
}

struct block_header {
    uint32_t marker, kind, size;
    uint32_t header_check; /* so that `size` can be trusted without reading the contents */
    uint64_t checksum;
};

_Static_assert(sizeof(struct capture_header) == 24 && sizeof(struct block_header) == 24,
               "the headers have no padding");

static inline uint32_t block_header_check(const struct block_header *header)
{
    return (uint32_t)XXH3_64bits(header, offsetof(struct block_header, header_check));
}
