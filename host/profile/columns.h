/* An array of structs as a message of compressed columns. Private to the stored form. */
#pragma once

#include "host/profile/profile.h"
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
    uint64_t max;         /* or 0 for whatever fits the field */
    unsigned shift, bits; /* of a bit-field within those bytes; `bits` is 0 for all of them */
};

enum { MAX_COLUMNS = 12 };

struct table_layout {
    const char *name;
    size_t row_size, max_rows;
    struct column columns[MAX_COLUMNS]; /* up to one with no name; the first may not be absent */
};

/* Strings are stored as their numbers in `strings`, which columns_put_strings() writes last. */
struct error *columns_put(struct message_writer *writer, const struct table_layout *layout,
                          const void *rows, size_t count, struct string_pool *strings,
                          size_t threads);
struct error *columns_put_strings(struct message_writer *writer, const struct string_pool *strings);

typedef VECTOR(const char *) stored_strings;

/* Copies the strings into the profile, and lists them by their stored number. */
struct error *columns_get_strings(const msgpack_object *root, struct profile *profile,
                                  stored_strings *out);

/* An absent table has no rows, and an absent column is zero. The caller always frees `*rows`. */
struct error *columns_get(const msgpack_object *root, const struct table_layout *layout,
                          const stored_strings *strings, void **rows, size_t *count);
