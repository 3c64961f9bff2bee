#include "host/rows/columns.h"

#include <sys/param.h>

#include "host/base/parallel.h"

enum { COMPRESSION_LEVEL = 1, MAX_STRING_BYTES = 1 << 30, MAX_STRINGS = 1 << 26 };

/* Leaves `packed` empty if it fails. */
static void compress(const struct buffer *plain, struct buffer *packed)
{
    size_t bound = ZSTD_compressBound(plain->size);
    size_t size = ZSTD_compress(buffer_reserve(packed, bound), bound, plain->bytes, plain->size,
                                COMPRESSION_LEVEL);
    packed->size = ZSTD_isError(size) ? 0 : size;
}

static struct error *put_packed(struct message_writer *writer, const char *key,
                                const struct buffer *packed)
{
    if (!packed->size)
        return error_create("cannot compress '%s': there is too little memory", key);
    message_put_bytes(writer, key, packed->bytes, packed->size);
    return NULL;
}

/* The size that a zstd frame states for its content, or 0 if that is out of range. */
static size_t content_size(struct cursor packed, size_t min_size, size_t max_size)
{
    /* A block of 128 KiB takes at least four bytes. */
    enum { MAX_RATIO = 1 << 15 };
    unsigned long long size = ZSTD_getFrameContentSize(packed.at, cursor_left(&packed));
    return size < min_size || size > max_size || size / MAX_RATIO > cursor_left(&packed) ? 0 : size;
}

static bool is_column(const struct table_layout *layout, const struct column *column)
{
    return column->name && column->offset < layout->row_size;
}

/* Constant sizes make each of these one instruction. */
static inline uint64_t load_uint(const void *field, size_t size)
{
    uint64_t wide;
    uint32_t word;
    uint16_t half;
    return size == 8   ? *(uint64_t *)memcpy(&wide, field, 8)
           : size == 4 ? *(uint32_t *)memcpy(&word, field, 4)
           : size == 2 ? *(uint16_t *)memcpy(&half, field, 2)
                       : *(const uint8_t *)field;
}

static inline void store_uint(void *field, size_t size, uint64_t value)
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

static bool holds_integers(const struct column *column)
{
    return column->coding != COLUMN_STRING && column->coding != COLUMN_IDENTITY;
}

static inline uint64_t load_value(const struct column *column, const char *field)
{
    uint64_t value = load_uint(field, column->size);
    return column->bits ? value >> column->shift & ((1U << column->bits) - 1) : value;
}

static void encode_integers(struct column column, const char *field, size_t row_size, size_t count,
                            struct buffer *out)
{
    enum { ROWS_AT_ONCE = 4096 };
    uint64_t previous = 0;
    for (size_t row = 0; row < count;) {
        uint8_t *at = buffer_reserve(out, (size_t)ROWS_AT_ONCE * VARINT_MAX_SIZE);
        for (size_t end = MIN(row + ROWS_AT_ONCE, count); row < end; row++, field += row_size) {
            uint64_t value = load_value(&column, field);
            at = varint_write(at, column.coding == COLUMN_DELTA  ? zigzag_encode(value - previous)
                                  : column.coding == COLUMN_BACK ? row - value
                                                                 : value);
            previous = value;
        }
        out->size = at - out->bytes;
    }
}

static void encode_others(const struct column *column, const char *field, size_t row_size,
                          size_t count, struct string_pool *strings, struct buffer *out)
{
    const char *previous = NULL;
    uint32_t number = 0;
    for (size_t row = 0; row < count; row++, field += row_size) {
        if (column->coding == COLUMN_IDENTITY) {
            struct packed_identity packed = identity_pack((const void *)field);
            buffer_put_u8(out, packed.tag);
            buffer_put_u8(out, packed.size);
            buffer_put(out, packed.bytes, packed.size);
        } else {
            const char *string = *(const char *const *)field;
            number = string == previous ? number : string_pool_intern(strings, string);
            previous = string;
            buffer_put_varint(out, number);
        }
    }
}

/* The columns of one table, each of which some thread encodes and compresses. */
struct table_encoding {
    const struct table_layout *layout;
    const char *rows;
    size_t count, column_count;
    struct encoded_column {
        const struct column *column;
        struct buffer plain, packed;
    } columns[MAX_COLUMNS];
};

static void table_encoding_deinit(struct table_encoding *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        buffer_deinit(&table->columns[i].packed);
}

static void pack_column(void *context, size_t index)
{
    struct table_encoding *table = context;
    const struct column *column = table->columns[index].column;
    AUTO_BUFFER struct buffer plain = table->columns[index].plain;
    if (holds_integers(column))
        encode_integers(*column, table->rows + column->offset, table->layout->row_size,
                        table->count, &plain);
    compress(&plain, &table->columns[index].packed);
}

/* A row that has each bit that any row has. The caller frees it. */
static char *merge_rows(const char *rows, size_t row_size, size_t count)
{
    /* Whatever a row's size, that many rows are a whole number of vectors. */
    enum { WIDTH = 16 };
    typedef uint8_t wide __attribute__((vector_size(WIDTH), aligned(1), may_alias));
    size_t group = WIDTH * row_size, whole = count / WIDTH * group;
    char *merged = must_calloc(1, group);
    for (size_t start = 0; start < whole; start += group) {
        for (size_t i = 0; i < group; i += WIDTH)
            *(wide *)(merged + i) |= *(const wide *)(rows + start + i);
    }
    uint8_t *bytes = (uint8_t *)merged;
    for (size_t i = whole; i < count * row_size; i++)
        bytes[i - whole] |= (uint8_t)rows[i];
    for (size_t i = row_size; i < group; i++)
        bytes[i % row_size] |= bytes[i];
    return merged;
}

struct error *columns_put(struct message_writer *writer, const struct table_layout *layout,
                          const void *rows, size_t count, struct string_pool *strings,
                          size_t threads)
{
    enum { ROWS_FOR_THREADS = 1 << 14 };
    if (count > layout->max_rows)
        return error_create("it has %zu %s, and at most %zu fit", count, layout->name,
                            layout->max_rows);
    if (!count)
        return NULL;
    AUTO_FREE char *merged = merge_rows(rows, layout->row_size, count);
    AUTO(table_encoding_deinit) struct table_encoding table = {layout, rows, .count = count};
    for (const struct column *column = layout->columns; is_column(layout, column); column++) {
        if (column != layout->columns && holds_integers(column) && column->coding != COLUMN_BACK &&
            !load_value(column, merged + column->offset))
            continue;
        struct encoded_column *encoded = &table.columns[table.column_count++];
        encoded->column = column;
        if (!holds_integers(column))
            encode_others(column, table.rows + column->offset, layout->row_size, count, strings,
                          &encoded->plain);
    }
    parallel_for(count < ROWS_FOR_THREADS ? 1 : threads, table.column_count, pack_column, &table);

    message_open_map(writer, layout->name);
    message_put_uint(writer, "rows", count);
    for (size_t i = 0; i < table.column_count; i++)
        TRY(put_packed(writer, table.columns[i].column->name, &table.columns[i].packed));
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
    AUTO_BUFFER struct buffer packed = {0};
    compress(&plain, &packed);
    return put_packed(writer, "strings", &packed);
}

struct error *columns_get_strings(const msgpack_object *root, struct buffer *text,
                                  stored_strings *out)
{
    struct cursor packed = message_get_bytes(root, "strings");
    size_t size = content_size(packed, 1, MAX_STRING_BYTES);
    if (size &&
        ZSTD_decompress(buffer_reserve(text, size), size, packed.at, cursor_left(&packed)) == size)
        text->size = size;
    struct cursor cursor = cursor_over(text->bytes, text->size);
    while (cursor_left(&cursor) && out->count < MAX_STRINGS)
        vector_push(out, cursor_string(&cursor));
    if (!out->count || cursor.failed || cursor_left(&cursor) || *out->items[0])
        return error_create("its strings cannot be read");
    return NULL;
}

/* Returns the last value. */
static uint64_t decode_integers(const struct column *column, struct cursor *cursor, char *field,
                                size_t row_size, size_t first, size_t count, uint64_t value)
{
    uint64_t max = column->limit ? column->limit - 1 : UINT64_MAX >> (64 - 8 * column->size);
    enum column_coding coding = column->coding;
    size_t size = column->size;
    for (size_t row = first; row < first + count; row++, field += row_size) {
        uint64_t coded = cursor_varint(cursor);
        value = coding == COLUMN_DELTA  ? value + zigzag_decode(coded)
                : coding == COLUMN_BACK ? row - coded
                                        : coded;
        if (value > max) {
            cursor_fail(cursor);
            break;
        }
        store_uint(field, size,
                   column->bits ? load_uint(field, 4) | value << column->shift : value);
    }
    return value;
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
    uint8_t tag = cursor_u8(cursor);
    struct cursor bytes = cursor_slice(cursor, cursor_u8(cursor));
    *out = identity_unpack(tag, bytes.at, cursor_left(&bytes));
}

static size_t largest_value(const struct column *column)
{
    return column->coding == COLUMN_IDENTITY ? sizeof(struct identity) : VARINT_MAX_SIZE;
}

struct error *table_reader_init(struct table_reader *reader, const msgpack_object *root,
                                const struct table_layout *layout, const stored_strings *strings)
{
    *reader = (struct table_reader){.layout = layout, .strings = strings};
    const msgpack_object *table = message_get(root, layout->name);
    uint64_t count = message_get_uint(table, "rows");
    if (!table)
        return NULL;
    if (!count || count > layout->max_rows)
        return error_create("the number of its %s is out of range", layout->name);
    for (size_t i = 0; is_column(layout, &layout->columns[i]); i++) {
        const struct column *column = &layout->columns[i];
        struct column_reader *state = &reader->columns[i];
        state->is_present = !i || message_get(table, column->name);
        state->packed = message_get_bytes(table, column->name);
        state->unread = content_size(state->packed, count, count * largest_value(column));
        if (state->is_present && !state->unread)
            return error_create("%s.%s cannot be read", layout->name, column->name);
    }
    reader->count = count;
    return NULL;
}

static void column_reader_deinit(struct column_reader *state)
{
    ZSTD_freeDCtx(TAKE(state->zstd));
    buffer_deinit(&state->plain);
}

void table_reader_deinit(struct table_reader *reader)
{
    for (size_t i = 0; i < MAX_COLUMNS; i++)
        column_reader_deinit(&reader->columns[i]);
}

/* Unpacks until `plain` holds `wanted` bytes, or all that is left. */
static bool unpack(struct column_reader *state, size_t wanted)
{
    enum { MAX_WINDOW_LOG = 21 };
    size_t size = MIN(state->unread, wanted - MIN(wanted, state->plain.size));
    if (!size)
        return true;
    if (!state->zstd) {
        if (!(state->zstd = ZSTD_createDCtx()))
            return false;
        ZSTD_DCtx_setParameter(state->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    }
    ZSTD_inBuffer in = {state->packed.at, cursor_left(&state->packed), 0};
    ZSTD_outBuffer out = {buffer_reserve(&state->plain, size), size, 0};
    if (ZSTD_isError(ZSTD_decompressStream(state->zstd, &out, &in)) || out.pos < size)
        return false;
    cursor_take(&state->packed, in.pos);
    state->plain.size += size;
    state->unread -= size;
    return true;
}

static bool read_column(struct table_reader *reader, size_t index, char *rows, size_t count)
{
    const struct column *column = &reader->layout->columns[index];
    struct column_reader *state = &reader->columns[index];
    size_t row_size = reader->layout->row_size;
    char *field = rows + column->offset;
    if (!unpack(state, count * largest_value(column)))
        return false;
    struct cursor cursor = cursor_over(state->plain.bytes, state->plain.size);
    if (holds_integers(column) && state->is_present)
        state->previous =
            decode_integers(column, &cursor, field, row_size, reader->done, count, state->previous);
    /* An exhausted cursor reads as zeros, which is just what an absent column holds. */
    for (size_t row = 0; !holds_integers(column) && row < count; row++, field += row_size) {
        if (column->coding == COLUMN_STRING)
            decode_string(&cursor, reader->strings, (void *)field);
        else
            decode_identity(&cursor, (void *)field);
    }
    if (!state->is_present)
        return true;
    state->plain.size = cursor_left(&cursor);
    if (reader->done + count < reader->count) {
        if (state->plain.size)
            memmove(state->plain.bytes, cursor.at, state->plain.size);
        return !cursor.failed;
    }
    column_reader_deinit(state);
    return !cursor.failed && !cursor_left(&cursor) && !state->unread;
}

struct error *table_reader_read(struct table_reader *reader, void *rows, size_t count)
{
    const struct table_layout *layout = reader->layout;
    for (size_t i = 0; is_column(layout, &layout->columns[i]); i++) {
        if (!read_column(reader, i, rows, count))
            return error_create("%s.%s holds a bad value", layout->name, layout->columns[i].name);
    }
    reader->done += count;
    return NULL;
}

struct error *columns_get(const msgpack_object *root, const struct table_layout *layout,
                          const stored_strings *strings, void **rows, size_t *count)
{
    *rows = NULL;
    *count = 0;
    AUTO(table_reader_deinit) struct table_reader reader;
    TRY(table_reader_init(&reader, root, layout, strings));
    if (!reader.count)
        return NULL;
    /* The first column must show that the input holds so many rows, before they are allocated. */
    if (!unpack(reader.columns, SIZE_MAX))
        return error_create("%s.%s cannot be read", layout->name, layout->columns->name);
    *rows = must_calloc(reader.count, layout->row_size);
    TRY(table_reader_read(&reader, *rows, reader.count));
    *count = reader.count;
    return NULL;
}
