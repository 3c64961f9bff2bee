#include "host/profile/columns.h"

#include <zstd.h>

enum { COMPRESSION_LEVEL = 3, MAX_STRING_BYTES = 1 << 30, MAX_STRINGS = 1 << 26 };

static struct error *put_compressed(struct message_writer *writer, const char *key,
                                    const struct buffer *plain)
{
    size_t bound = ZSTD_compressBound(plain->size);
    AUTO_FREE void *packed = must_malloc(bound);
    size_t size = ZSTD_compress(packed, bound, plain->bytes, plain->size, COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        return error_create("cannot compress '%s': %s", key, ZSTD_getErrorName(size));
    message_put_bytes(writer, key, packed, size);
    return NULL;
}

/* Replaces the contents of `plain`. */
static bool get_compressed(const msgpack_object *map, const char *key, size_t min_size,
                           size_t max_size, struct buffer *plain)
{
    /* A block of 128 KiB takes at least four bytes. */
    enum { MAX_RATIO = 1 << 15 };
    struct cursor packed = message_get_bytes(map, key);
    unsigned long long size = ZSTD_getFrameContentSize(packed.at, cursor_left(&packed));
    if (size < min_size || size > max_size || size / MAX_RATIO > cursor_left(&packed))
        return false;
    plain->size = 0;
    uint8_t *room = buffer_reserve(plain, size);
    if (ZSTD_decompress(room, size, packed.at, cursor_left(&packed)) != size)
        return false;
    plain->size = size;
    return true;
}

static uint64_t load_uint(const void *field, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, field, size);
    return value;
}

/* Constant sizes make each of these one instruction. */
static void store_uint(void *field, size_t size, uint64_t value)
{
    if (size == 8)
        memcpy(field, &value, 8);
    else if (size == 4)
        memcpy(field, &value, 4);
    else if (size == 2)
        memcpy(field, &value, 2);
    else
        memcpy(field, &value, 1);
}

static void encode_column(const struct column *column, const char *field, size_t row_size,
                          size_t count, struct string_pool *strings, struct buffer *out)
{
    uint64_t previous = 0;
    for (size_t row = 0; row < count; row++, field += row_size) {
        if (column->coding == COLUMN_IDENTITY) {
            const struct identity *identity = (const void *)field;
            buffer_put_u8(out, identity->kind);
            buffer_put_u8(out, identity->size);
            buffer_put(out, identity->bytes, identity->size);
        } else if (column->coding == COLUMN_STRING) {
            buffer_put_varint(out, string_pool_intern(strings, *(const char *const *)field));
        } else {
            uint64_t value = load_uint(field, column->size);
            if (column->bits)
                value = value >> column->shift & ((1U << column->bits) - 1);
            buffer_put_varint(out, column->coding == COLUMN_DELTA  ? zigzag_encode(value - previous)
                                   : column->coding == COLUMN_BACK ? row - value
                                                                   : value);
            previous = value;
        }
    }
}

struct error *columns_put(struct message_writer *writer, const struct table_layout *layout,
                          const void *rows, size_t count, struct string_pool *strings)
{
    if (count > layout->max_rows)
        return error_create("it has %zu %s, and at most %zu fit", count, layout->name,
                            layout->max_rows);
    if (!count)
        return NULL;
    message_open_map(writer, layout->name);
    message_put_uint(writer, "rows", count);
    AUTO_BUFFER struct buffer plain = {0};
    for (const struct column *column = layout->columns; column->name; column++) {
        plain.size = 0;
        encode_column(column, (const char *)rows + column->offset, layout->row_size, count, strings,
                      &plain);
        TRY(put_compressed(writer, column->name, &plain));
    }
    message_close(writer);
    return NULL;
}

struct error *columns_put_strings(struct message_writer *writer, const struct string_pool *strings)
{
    AUTO_BUFFER struct buffer plain = {0};
    buffer_put_string(&plain, "");
    vector_for_each (string, &strings->strings)
        buffer_put_string(&plain, *string);
    if (plain.size > MAX_STRING_BYTES || strings->strings.count >= MAX_STRINGS)
        return error_create("it has more names than fit");
    return put_compressed(writer, "strings", &plain);
}

struct error *columns_get_strings(const msgpack_object *root, struct profile *profile,
                                  stored_strings *out)
{
    AUTO_BUFFER struct buffer plain = {0};
    bool whole = get_compressed(root, "strings", 1, MAX_STRING_BYTES, &plain);
    struct cursor cursor = cursor_over(plain.bytes, plain.size);
    while (cursor_left(&cursor) && out->count < MAX_STRINGS)
        vector_push(out, profile_string(profile, cursor_string(&cursor)));
    if (!whole || cursor.failed || cursor_left(&cursor) || *out->items[0])
        return error_create("its strings cannot be read");
    return NULL;
}

static void decode_integers(const struct column *column, struct cursor *cursor, char *field,
                            size_t row_size, size_t count)
{
    uint64_t max = column->max ? column->max : UINT64_MAX >> (64 - 8 * column->size), value = 0;
    enum column_coding coding = column->coding;
    size_t size = column->size;
    for (size_t row = 0; row < count; row++, field += row_size) {
        uint64_t coded = cursor_varint(cursor);
        value = coding == COLUMN_DELTA  ? value + zigzag_decode(coded)
                : coding == COLUMN_BACK ? row - coded
                                        : coded;
        if (value > max) {
            cursor_fail(cursor);
            return;
        }
        store_uint(field, size,
                   column->bits ? load_uint(field, 4) | value << column->shift : value);
    }
}

static void decode_string(struct cursor *cursor, const stored_strings *strings, const char **out)
{
    uint64_t number = cursor_varint(cursor);
    if (number >= strings->count)
        cursor_fail(cursor);
    *out = strings->items[cursor->failed ? 0 : number];
}

static void decode_identity(struct cursor *cursor, struct identity *out)
{
    uint8_t kind = cursor_u8(cursor);
    struct cursor bytes = cursor_slice(cursor, cursor_u8(cursor));
    *out = identity_make(kind, bytes.at, cursor_left(&bytes));
}

static void decode_column(const struct column *column, struct cursor *cursor, char *field,
                          size_t row_size, size_t count, const stored_strings *strings)
{
    if (column->coding != COLUMN_STRING && column->coding != COLUMN_IDENTITY) {
        if (cursor_left(cursor))
            decode_integers(column, cursor, field, row_size, count);
        return;
    }
    /* An exhausted cursor reads as zeros, which is just what an absent column holds. */
    for (size_t row = 0; row < count; row++, field += row_size) {
        if (column->coding == COLUMN_STRING)
            decode_string(cursor, strings, (void *)field);
        else
            decode_identity(cursor, (void *)field);
    }
}

struct error *columns_get(const msgpack_object *root, const struct table_layout *layout,
                          const stored_strings *strings, void **rows, size_t *count)
{
    enum { MAX_VALUE_SIZE = sizeof(struct identity) };
    const msgpack_object *table = message_get(root, layout->name);
    uint64_t row_count = message_get_uint(table, "rows");
    *rows = NULL;
    *count = 0;
    if (!table)
        return NULL;
    if (!row_count || row_count > layout->max_rows)
        return error_create("the number of its %s is out of range", layout->name);

    AUTO_BUFFER struct buffer plain = {0};
    for (const struct column *column = layout->columns; column->name; column++) {
        bool present = column == layout->columns || message_get(table, column->name);
        size_t most = column->coding == COLUMN_IDENTITY ? MAX_VALUE_SIZE : VARINT_MAX_SIZE;
        if (present && !get_compressed(table, column->name, row_count, row_count * most, &plain))
            return error_create("%s.%s cannot be read", layout->name, column->name);
        /* Only now has the input shown that it holds so many rows. */
        if (!*rows)
            *rows = must_calloc(row_count, layout->row_size);
        struct cursor cursor = cursor_over(plain.bytes, present ? plain.size : 0);
        decode_column(column, &cursor, (char *)*rows + column->offset, layout->row_size, row_count,
                      strings);
        if (present && (cursor.failed || cursor_left(&cursor)))
            return error_create("%s.%s holds a bad value", layout->name, column->name);
    }
    *count = row_count;
    return NULL;
}
