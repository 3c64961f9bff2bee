/*
 * A list of structs that takes little memory however long it is. Only its last rows, the tail, are
 * an array. The earlier ones are blocks of compressed columns, which lie in memory up to a budget,
 * and past that in a temporary file or in the capture that they were stored in.
 *
 * Rows hold only integers. A list that is being read must not be changed.
 */
#pragma once

#include "host/rows/columns.h"
#include "shared/base/file.h"

enum { ROW_BLOCK_ROWS = 1 << 14 };

/* A message that holds one table. */
struct row_block {
    void *bytes;     /* or NULL if it lies in a file */
    uint64_t offset; /* in that file */
    uint32_t size;
    uint32_t rows;  /* in the message */
    size_t end;     /* the index in the list of the row after it, once the layers have applied */
    bool is_stored; /* it comes from a capture, so it is not trusted */
};

/* A correction that is applied to blocks as they are read. */
struct row_layer {
    /* May change the row. False drops it. For equal rows it must always do the same. */
    bool (*edit)(void *context, void *row);
    void *context;
    void (*destroy)(void *context); /* or NULL */
};

/* The capture that a list's stored blocks come from. */
struct row_origin {
    int fd;
    char *name;
    struct table_layout layout; /* its limits keep their indexes in range */
};

struct row_list {
    size_t count;

    /* Private. */
    const struct table_layout *layout;
    size_t row_size;
    uint64_t revision; /* changes with every change but a push */
    VECTOR(struct row_block) blocks;
    struct buffer tail;
    VECTOR(struct applied_layer {
        struct row_layer layer;
        size_t blocks; /* it covers the first so many */
    }) layers;
    size_t bytes_in_memory;
    int spill_fd; /* valid if `spill_size` is not 0 */
    uint64_t spill_size;
    struct row_origin *origin; /* or NULL */
};

/* The layout must outlive the list. Its rows start at the layout's size. */
void row_list_init(struct row_list *list, const struct table_layout *layout);

/* Also takes a zeroed list. */
void row_list_deinit(struct row_list *list);

/* Empties the list, and returns one that has its rows. */
struct row_list row_list_take(struct row_list *list);
void row_list_clear(struct row_list *list);

/* Takes in the layout's columns up to that size. They are zero in the rows so far. */
void row_list_widen(struct row_list *list, size_t row_size);

void row_list_seal(struct row_list *list);

/* Appends a copy of `size` bytes, padded with zeros. It can be changed until the next push. */
static inline void *row_list_push(struct row_list *list, const void *row, size_t size)
{
    if (list->tail.size == ROW_BLOCK_ROWS * list->row_size)
        row_list_seal(list);
    uint8_t *added = memcpy(buffer_reserve(&list->tail, list->row_size), row, size);
    if (size < list->row_size)
        memset(added + size, 0, list->row_size - size);
    list->tail.size += list->row_size;
    list->count++;
    return added;
}

/* Applies the layer to the rows so far, and owns its context. It reads them all once, to count. */
void row_list_add_layer(struct row_list *list, struct row_layer layer);

/* Set `list`, and zero the rest. It holds one block at a time. */
struct row_reader {
    const struct row_list *list;
    size_t next; /* for row_reader_next() */

    /* Private. */
    const uint8_t *rows;
    size_t first, count;
    struct buffer plain, packed;
};

void row_reader_deinit(struct row_reader *reader);

/*
 * Moves to the block that holds a row. A block that cannot be read ends the process with status 2,
 * as running out of memory does: the capture's checksums were right when it was opened, so the disk
 * has failed or the file was crafted.
 */
void row_reader_seek(struct row_reader *reader, size_t index);

/* NULL past the end. The row is valid until the reader's next call. */
static inline const void *row_reader_at(struct row_reader *reader, size_t index)
{
    if (index - reader->first >= reader->count) {
        if (index >= reader->list->count)
            return NULL;
        row_reader_seek(reader, index);
    }
    return reader->rows + (index - reader->first) * reader->list->row_size;
}

static inline const void *row_reader_next(struct row_reader *reader)
{
    return row_reader_at(reader, reader->next++);
}

/* Declares a reader that is released with its scope. */
#define ROW_READER(name, rows) AUTO(row_reader_deinit) struct row_reader name = {.list = (rows)}

/* `row` points at each row in turn. */
#define rows_for_each(type, row, rows)                                                             \
    for (ROW_READER(row##_reader, rows); row##_reader.list; row##_reader.list = NULL)              \
        for (const type *(row); ((row) = row_reader_next(&row##_reader));)

/* Reads every block, and returns what would otherwise end the process. */
struct error *row_list_verify(const struct row_list *list);

/* Storing and loading. */

/* A block as a capture holds it, with the layers applied. Leaves `out` empty if no row is left. */
struct error *row_list_get_block(const struct row_list *list, size_t index, struct buffer *out,
                                 uint32_t *rows);

/* Writes the tail as a table. */
struct error *row_list_put_tail(const struct row_list *list, struct message_writer *writer);

/* The list's own layout, for the caller to narrow its limits. */
struct table_layout row_list_layout(const struct row_list *list);

/* Appends a stored block. It is read and checked against `layout` when it is needed. */
struct error *row_list_add_stored(struct row_list *list, const struct table_layout *layout,
                                  const struct file_span *block, const char *name, uint32_t rows);

/* Appends the table of that layout in a message, however many rows it has. */
struct error *row_list_add_table(struct row_list *list, const struct table_layout *layout,
                                 const msgpack_object *root);
