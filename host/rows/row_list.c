#include "host/rows/row_list.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>

enum { MEMORY_BUDGET = 1 << 20, SMALL_STORED_SIZE = 256 << 10 };

void row_list_init(struct row_list *list, const struct table_layout *layout)
{
    *list = (struct row_list){.layout = layout, .row_size = layout->row_size};
}

void row_list_deinit(struct row_list *list)
{
    vector_for_each (block, &list->blocks)
        free(block->bytes);
    vector_deinit(&list->blocks);
    buffer_deinit(&list->tail);
    vector_for_each (applied, &list->layers) {
        if (applied->layer.destroy)
            applied->layer.destroy(applied->layer.context);
    }
    vector_deinit(&list->layers);
    if (list->spill_size)
        close(list->spill_fd);
    if (list->origin) {
        close_at(&list->origin->fd);
        free(list->origin->name);
        free(list->origin);
    }
    *list = (struct row_list){0};
}

struct row_list row_list_take(struct row_list *list)
{
    struct row_list taken = *list;
    *list = (struct row_list){
        .layout = taken.layout, .row_size = taken.row_size, .revision = taken.revision + 1};
    return taken;
}

void row_list_clear(struct row_list *list)
{
    struct row_list old = row_list_take(list);
    row_list_deinit(&old);
}

struct table_layout row_list_layout(const struct row_list *list)
{
    struct table_layout layout = *list->layout;
    layout.row_size = list->row_size;
    return layout;
}

static void fail(struct error *error)
{
    if (!error)
        return;
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, error->message);
    _exit(2);
}

static struct error *pack(const struct row_list *list, const struct buffer *plain,
                          struct buffer *out)
{
    MESSAGE_WRITER(writer, MESSAGE_PROFILE);
    struct table_layout layout = row_list_layout(list);
    TRY(columns_put(&writer, &layout, plain->bytes, plain->size / list->row_size, NULL, 1));
    const struct buffer *message = message_finish(&writer);
    buffer_put(out, message->bytes, message->size);
    return NULL;
}

/* In /var/tmp, since /tmp is often memory itself. */
static bool spill(struct row_list *list, const struct buffer *packed)
{
    if (!list->spill_size)
        list->spill_fd = open(file_temporary_folder("/var/tmp"),
                              O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool written = pwrite(list->spill_fd, packed->bytes, packed->size, (off_t)list->spill_size) ==
                   (ssize_t)packed->size;
    if (written)
        list->spill_size += packed->size;
    if (!list->spill_size)
        close_at(&list->spill_fd);
    return written;
}

void row_list_seal(struct row_list *list)
{
    if (!list->tail.size)
        return;
    AUTO_BUFFER struct buffer packed = {0};
    fail(pack(list, &list->tail, &packed));
    struct row_block block = {.offset = list->spill_size,
                              .size = packed.size,
                              .rows = list->tail.size / list->row_size,
                              .end = list->count};
    /* A block that the disk has no room for stays in memory, so that nothing is lost. */
    if (list->bytes_in_memory + packed.size <= MEMORY_BUDGET || !spill(list, &packed)) {
        block.bytes = must_memdup(packed.bytes, packed.size);
        list->bytes_in_memory += packed.size;
    }
    vector_push(&list->blocks, block);
    list->tail.size = 0;
}

void row_list_widen(struct row_list *list, size_t row_size)
{
    if (row_size <= list->row_size)
        return;
    row_list_seal(list);
    list->row_size = row_size;
}

static struct error *explain(const struct row_list *list, const struct row_block *block,
                             struct error *error)
{
    if (!block->is_stored)
        return error_remedy(error_prefix(error, "cannot read back a temporary file"),
                            "set TMPDIR to a folder on another disk");
    return error_remedy(
        error_prefix(error, "the stored profile of %s is damaged", list->origin->name),
        "`farstack resolve` makes a new one");
}

static struct error *read_packed(const struct row_list *list, const struct row_block *block,
                                 struct buffer *out)
{
    out->size = 0;
    uint8_t *room = buffer_reserve(out, block->size);
    if (block->bytes)
        memcpy(room, block->bytes, block->size);
    else if (!file_read_at(block->is_stored ? list->origin->fd : list->spill_fd, block->offset,
                           room, block->size))
        return explain(list, block, error_create("a block of %s is gone", list->layout->name));
    out->size = block->size;
    return NULL;
}

static struct error *read_rows(struct table_reader *table, size_t count, struct buffer *plain)
{
    size_t size = count * table->layout->row_size;
    plain->size = 0;
    TRY(table_reader_read(table, memset(buffer_reserve(plain, size), 0, size), count));
    plain->size = size;
    return NULL;
}

static struct error *unpack(const struct row_list *list, const struct row_block *block,
                            const struct buffer *packed, struct buffer *plain)
{
    struct table_layout layout = block->is_stored ? list->origin->layout : *list->layout;
    layout.row_size = list->row_size;
    AUTO_MESSAGE struct message message;
    TRY(message_parse(&message, packed->bytes, packed->size));
    AUTO(table_reader_deinit) struct table_reader table;
    TRY(table_reader_init(&table, message.root, &layout, NULL));
    if (table.count != block->rows)
        return error_create("a block has the wrong number of %s", layout.name);
    return read_rows(&table, table.count, plain);
}

static void apply(const struct row_layer *layer, size_t row_size, struct buffer *plain)
{
    size_t kept = 0;
    for (size_t at = 0; at < plain->size; at += row_size) {
        if (!layer->edit(layer->context, plain->bytes + at))
            continue;
        if (kept != at)
            memcpy(plain->bytes + kept, plain->bytes + at, row_size);
        kept += row_size;
    }
    plain->size = kept;
}

static struct error *load(struct row_reader *reader, size_t index)
{
    const struct row_list *list = reader->list;
    const struct row_block *block = &list->blocks.items[index];
    TRY(read_packed(list, block, &reader->packed));
    struct error *error = unpack(list, block, &reader->packed, &reader->plain);
    if (error)
        return explain(list, block, error);
    vector_for_each (applied, &list->layers) {
        if (index < applied->blocks)
            apply(&applied->layer, list->row_size, &reader->plain);
    }
    return NULL;
}

void row_list_add_layer(struct row_list *list, struct row_layer layer)
{
    vector_push(&list->layers, (struct applied_layer){layer, list->blocks.count});
    ROW_READER(reader, list);
    size_t count = 0, old_count = 0;
    for (size_t i = 0; i < list->blocks.count; i++) {
        struct row_block *block = &list->blocks.items[i];
        if (block->end > old_count) {
            fail(load(&reader, i));
            count += reader.plain.size / list->row_size;
        }
        old_count = block->end;
        block->end = count;
    }
    apply(&layer, list->row_size, &list->tail);
    list->count = count + list->tail.size / list->row_size;
    list->revision++;
}

void row_reader_deinit(struct row_reader *reader)
{
    buffer_deinit(&reader->plain);
    buffer_deinit(&reader->packed);
}

void row_reader_seek(struct row_reader *reader, size_t index)
{
    const struct row_list *list = reader->list;
    size_t block = vector_upper_bound(&list->blocks, end, index);
    const struct buffer *rows = &list->tail;
    if (block < list->blocks.count) {
        fail(load(reader, block));
        rows = &reader->plain;
    }
    reader->rows = rows->bytes;
    reader->first = block ? list->blocks.items[block - 1].end : 0;
    reader->count = rows->size / list->row_size;
}

struct error *row_list_verify(const struct row_list *list)
{
    ROW_READER(reader, list);
    for (size_t i = 0; i < list->blocks.count; i++)
        TRY(load(&reader, i));
    return NULL;
}

struct error *row_list_get_block(const struct row_list *list, size_t index, struct buffer *out,
                                 uint32_t *rows)
{
    const struct row_block *block = &list->blocks.items[index];
    *rows = block->end - (index ? block[-1].end : 0);
    out->size = 0;
    if (!*rows)
        return NULL;
    if (!list->layers.count)
        return read_packed(list, block, out);
    ROW_READER(reader, list);
    TRY(load(&reader, index));
    return pack(list, &reader.plain, out);
}

struct error *row_list_put_tail(const struct row_list *list, struct message_writer *writer)
{
    struct table_layout layout = row_list_layout(list);
    return columns_put(writer, &layout, list->tail.bytes, list->tail.size / list->row_size, NULL,
                       1);
}

struct error *row_list_add_stored(struct row_list *list, const struct table_layout *layout,
                                  const struct file_span *block, const char *name, uint32_t rows)
{
    /* No value takes more than twice its size, and the rest is for keys and frame headers. */
    enum { OVERHEAD = 1 << 12 };
    if (!rows || rows > ROW_BLOCK_ROWS || block->size > 2 * rows * list->row_size + OVERHEAD)
        return error_create("a block of its %s is too large or empty", layout->name);
    if (!list->origin) {
        list->origin = must_malloc(sizeof(*list->origin));
        *list->origin = (struct row_origin){-1, must_strdup(name), *layout};
    }
    row_list_seal(list);
    list->count += rows;
    struct row_block *added =
        vector_push(&list->blocks, (struct row_block){NULL, block->start, block->size, rows,
                                                      list->count, .is_stored = true});
    /* A small profile needs no descriptor, so that hundreds can be open at once. */
    if (list->bytes_in_memory + block->size <= SMALL_STORED_SIZE) {
        list->bytes_in_memory += block->size;
        added->bytes = must_malloc(block->size + 1);
        if (!file_span_read(block, 0, added->bytes, block->size))
            return error_create("a block of its %s cannot be read", layout->name);
    } else if (list->origin->fd < 0 &&
               (list->origin->fd = fcntl(block->fd, F_DUPFD_CLOEXEC, 0)) < 0) {
        return error_errno(errno, "it cannot be kept open");
    }
    return NULL;
}

struct error *row_list_add_table(struct row_list *list, const struct table_layout *layout,
                                 const msgpack_object *root)
{
    AUTO(table_reader_deinit) struct table_reader table;
    TRY(table_reader_init(&table, root, layout, NULL));
    while (table.done < table.count) {
        row_list_seal(list);
        size_t count = MIN(table.count - table.done, (size_t)ROW_BLOCK_ROWS);
        TRY(read_rows(&table, count, &list->tail));
        list->count += count;
    }
    return NULL;
}
