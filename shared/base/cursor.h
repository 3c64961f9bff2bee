/*
 * The bounds-checked reader that all outside bytes go through. Integers are little-endian.
 *
 * Failure is sticky: a read past the end yields zeros and marks the cursor, so a parser reads a
 * whole structure and checks once. A loop over a count from the input must test `failed`, or take
 * its count from cursor_count().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "shared/base/error.h"

struct cursor {
    const uint8_t *start, *at, *end;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    const uint8_t *start = bytes ? bytes : (const void *)"";
    return (struct cursor){start, start, start + (bytes ? size : 0), false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->end - cursor->at;
}

static inline size_t cursor_offset(const struct cursor *cursor)
{
    return cursor->at - cursor->start;
}

/* Marks the input as bad here. Nothing more can be read. */
static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->end = cursor->at;
}

/* Steps over `size` bytes and returns them, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

static inline void cursor_read(struct cursor *cursor, void *out, size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(out, bytes, size);
    else
        memset(out, 0, size);
}

/* An integer of 1 to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size < sizeof(value) ? size : sizeof(value));
    return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_uint(cursor, 8);
}

uint64_t cursor_long_varint(struct cursor *cursor);

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    if (cursor->at < cursor->end && *cursor->at < 0x80)
        return *cursor->at++;
    return cursor_long_varint(cursor);
}

/* Signed LEB128. */
int64_t cursor_signed_varint(struct cursor *cursor);

static inline uint64_t zigzag_decode(uint64_t value)
{
    return (value >> 1) ^ -(value & 1);
}

/* A varint count of items that take at least `item_size` bytes each; fails if they cannot fit. */
size_t cursor_count(struct cursor *cursor, size_t item_size);

/* A terminated string, which points into the input; "" on failure. */
const char *cursor_string(struct cursor *cursor);

/* Steps over `size` bytes, and returns a cursor over them. */
struct cursor cursor_slice(struct cursor *cursor, uint64_t size);

/* Returns NULL, or the error "`what` is damaged at byte N" if the cursor has failed. */
struct error *cursor_check(const struct cursor *cursor, const char *what);
