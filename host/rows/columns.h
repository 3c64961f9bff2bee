/* An array of structs as a message of compressed columns. */
#pragma once

#include <zstd.h>

#include "host/base/string_pool.h"
#include "shared/wire/message.h"

enum column_coding {
    COLUMN_UINT,     /* an unsigned integer, an enum or a bool */
    COLUMN_DELTA,    /* an integer, as its difference from the row before */
    COLUMN_BACK,     /* an index, as its distance back from the row's own */
    COLUMN_STRING,   /* const char * */
    COLUMN_IDENTITY, /* struct identity */
};

struct column {
    const char *name;
    enum column_coding coding;
    size_t offset, size;
    uint64_t limit;       /* values are below it; 0 allows whatever fits the field */
    unsigned shift, bits; /* of a bit-field within those bytes; `bits` is 0 for all of them */
};

#define LIMITED_COLUMN(type, field, coding, limit)                                                 \
    {                                                                                              \
#field, COLUMN_##coding, offsetof(struct type, field), sizeof(((struct type *)0)->field),  \
            limit, 0, 0                                                                            \
    }
#define COLUMN_OF(type, field, coding) LIMITED_COLUMN(type, field, coding, 0)
#define FLAG_COLUMN(type, field) LIMITED_COLUMN(type, field, UINT, 2)

enum { MAX_COLUMNS = 40 };

struct table_layout {
    const char *name;
    size_t row_size, max_rows;
    /* Up to one that has no name or lies past `row_size`. The first may not be absent. */
    struct column columns[MAX_COLUMNS];
};

/* Strings are stored as their numbers in `strings`, which columns_put_strings() writes last. */
struct error *columns_put(struct message_writer *writer, const struct table_layout *layout,
                          const void *rows, size_t count, struct string_pool *strings,
                          size_t threads);
struct error *columns_put_strings(struct message_writer *writer, const struct string_pool *strings);

typedef VECTOR(const char *) stored_strings;

/* Lists the strings by their stored number. They point into `text`. */
struct error *columns_get_strings(const msgpack_object *root, struct buffer *text,
                                  stored_strings *out);

/* Reads a table some rows at a time. An absent table has no rows, and an absent column is zero. */
struct table_reader {
    const struct table_layout *layout;
    const stored_strings *strings;
    size_t count, done; /* rows */
    struct column_reader {
        struct cursor packed;
        ZSTD_DCtx *zstd;
        struct buffer plain;
        uint64_t unread; /* bytes of the content that are still packed */
        uint64_t previous;
        bool is_present;
    } columns[MAX_COLUMNS];
};

/* Call table_reader_deinit() whether or not this succeeds. The message must outlive the reader. */
struct error *table_reader_init(struct table_reader *reader, const msgpack_object *root,
                                const struct table_layout *layout, const stored_strings *strings);
void table_reader_deinit(struct table_reader *reader);

/* Fills the next `count` rows, which must be zeroed. */
struct error *table_reader_read(struct table_reader *reader, void *rows, size_t count);

/* All rows at once. The caller always frees `*rows`. */
struct error *columns_get(const msgpack_object *root, const struct table_layout *layout,
                          const stored_strings *strings, void **rows, size_t *count);
