#include "shared/base/cursor.h"

uint64_t cursor_long_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

int64_t cursor_signed_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return (int64_t)(byte & 0x40 ? value | ~0x7fULL << shift : value);
    }
    cursor_fail(cursor);
    return 0;
}

size_t cursor_count(struct cursor *cursor, size_t item_size)
{
    uint64_t count = cursor_varint(cursor);
    if (count <= cursor_left(cursor) / item_size)
        return count;
    cursor_fail(cursor);
    return 0;
}

const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *terminator = memchr(cursor->at, 0, cursor_left(cursor));
    if (terminator)
        return (const char *)cursor_take(cursor, terminator - cursor->at + 1);
    cursor_fail(cursor);
    return "";
}

struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
    struct cursor slice = cursor_over(cursor_take(cursor, size), size);
    slice.failed = cursor->failed;
    return slice;
}

struct error *cursor_check(const struct cursor *cursor, const char *what)
{
    if (!cursor->failed)
        return NULL;
    return error_create("%s is damaged at byte %zu", what, cursor_offset(cursor));
}
