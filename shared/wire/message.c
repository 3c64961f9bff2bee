#include "shared/wire/message.h"

#include <assert.h>
#include <endian.h>

enum { ARRAY32 = 0xdd, MAP32 = 0xdf, FIXMAP = 0x80, FIXARRAY = 0x90 };

static int append(void *buffer, const char *bytes, size_t size)
{
    buffer_put(buffer, bytes, size);
    return 0;
}

static void pack_string(struct message_writer *writer, const char *string)
{
    msgpack_pack_str_with_body(&writer->packer, string, strlen(string));
}

static msgpack_packer *start_value(struct message_writer *writer, const char *key)
{
    if (writer->depth)
        writer->open[writer->depth - 1].count++;
    if (key)
        pack_string(writer, key);
    return &writer->packer;
}

/* The count is not known yet, so the header takes its widest form until message_close(). */
static void open_container(struct message_writer *writer, const char *key, uint8_t marker)
{
    assert(writer->depth < MESSAGE_MAX_DEPTH);
    start_value(writer, key);
    writer->open[writer->depth].header = writer->buffer.size;
    writer->open[writer->depth++].count = 0;
    buffer_put_u8(&writer->buffer, marker);
    buffer_put_u32(&writer->buffer, 0);
}

void message_open_array(struct message_writer *writer, const char *key)
{
    open_container(writer, key, ARRAY32);
}

void message_open_map(struct message_writer *writer, const char *key)
{
    open_container(writer, key, MAP32);
}

void message_close(struct message_writer *writer)
{
    writer->depth--;
    uint32_t count = htobe32(writer->open[writer->depth].count);
    memcpy(writer->buffer.bytes + writer->open[writer->depth].header + 1, &count, sizeof(count));
}

void message_writer_init(struct message_writer *writer, enum message_type type)
{
    message_writer_init_named(writer, message_declaration(type)->name);
}

void message_writer_init_named(struct message_writer *writer, const char *type)
{
    *writer = (struct message_writer){.type = message_type_named(type, strlen(type))};
    msgpack_packer_init(&writer->packer, &writer->buffer, append);
    message_open_map(writer, NULL);
    message_put_string(writer, "type", type);
}

void message_writer_deinit(struct message_writer *writer)
{
    buffer_deinit(&writer->buffer);
}

void message_put_uint(struct message_writer *writer, const char *key, uint64_t value)
{
    msgpack_pack_uint64(start_value(writer, key), value);
}

void message_put_bool(struct message_writer *writer, const char *key, bool value)
{
    (value ? msgpack_pack_true : msgpack_pack_false)(start_value(writer, key));
}

void message_put_string(struct message_writer *writer, const char *key, const char *value)
{
    start_value(writer, key);
    pack_string(writer, value ? value : "");
}

void message_put_bytes(struct message_writer *writer, const char *key, const void *bytes,
                       size_t size)
{
    msgpack_pack_bin_with_body(start_value(writer, key), bytes, size);
}

void message_put_identity(struct message_writer *writer, const char *key,
                          const struct identity *identity)
{
    struct packed_identity packed = identity_pack(identity);
    msgpack_pack_bin(start_value(writer, key), 1 + packed.size);
    buffer_put_u8(&writer->buffer, packed.tag);
    buffer_put(&writer->buffer, packed.bytes, packed.size);
}

struct buffer *message_finish(struct message_writer *writer)
{
    while (writer->depth)
        message_close(writer);
    return &writer->buffer;
}

static uint64_t read_big_endian(struct cursor *cursor, size_t size)
{
    return be64toh(cursor_uint(cursor, size)) >> (64 - 8 * size);
}

/* Steps over one value's own bytes, and returns how many values it says that it contains. */
static uint64_t skip_value(struct cursor *cursor)
{
    uint8_t marker = cursor_u8(cursor);
    uint64_t size = 0;
    switch (marker) {
    case FIXMAP ... FIXMAP + 15:
        return 2 * (marker - FIXMAP);
    case FIXARRAY ... FIXARRAY + 15:
        return marker - FIXARRAY;
    case 0xdc ... ARRAY32:
        return read_big_endian(cursor, 2 << (marker - 0xdc));
    case 0xde ... MAP32:
        return 2 * read_big_endian(cursor, 2 << (marker - 0xde));
    case 0xa0 ... 0xbf: /* fixstr */
        size = marker - 0xa0;
        break;
    case 0xc4 ... 0xc6: /* bin */
        size = read_big_endian(cursor, 1 << (marker - 0xc4));
        break;
    case 0xc7 ... 0xc9: /* ext */
        size = 1 + read_big_endian(cursor, 1 << (marker - 0xc7));
        break;
    case 0xca ... 0xd3: /* float, uint, int */
        size = 1 << (marker & 3);
        break;
    case 0xd4 ... 0xd8: /* fixext */
        size = 1 + (1 << (marker - 0xd4));
        break;
    case 0xd9 ... 0xdb: /* str */
        size = read_big_endian(cursor, 1 << (marker - 0xd9));
        break;
    default:
        break;
    }
    cursor_take(cursor, size);
    return 0;
}

/* msgpack-c allocates for a declared count before it has seen a single element. */
static struct error *check_counts(const void *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    for (uint64_t pending = 1, total = 1; pending && !cursor.failed; pending--) {
        uint64_t contained = skip_value(&cursor);
        pending += contained;
        total += contained;
        if (pending - 1 > cursor_left(&cursor))
            cursor_fail(&cursor);
        else if (total > MESSAGE_MAX_VALUES)
            return error_create("a message has more than %d values", MESSAGE_MAX_VALUES);
    }
    return cursor_check(&cursor, "a message");
}

struct error *message_parse(struct message *message, const void *bytes, size_t size)
{
    *message = (struct message){.root = &message->unpacked.data, .bytes = bytes, .size = size};
    TRY(check_counts(bytes, size));
    msgpack_unpack_return result = msgpack_unpack_next(&message->unpacked, bytes, size, NULL);
    /* msgpack-c reports this when the nesting exceeds its fixed-size stack. */
    if (result == MSGPACK_UNPACK_NOMEM_ERROR)
        return error_create("a message is nested more than 32 deep");
    if (result != MSGPACK_UNPACK_SUCCESS || message->root->type != MSGPACK_OBJECT_MAP)
        return error_create("a message is not a msgpack map");
    const msgpack_object *type = message_get(message->root, "type");
    if (type && type->type == MSGPACK_OBJECT_STR)
        message->type = message_type_named(type->via.str.ptr, type->via.str.size);
    return NULL;
}

void message_deinit(struct message *message)
{
    msgpack_unpacked_destroy(&message->unpacked);
}

static bool string_equals(const msgpack_object *value, const char *string)
{
    return value && value->type == MSGPACK_OBJECT_STR && value->via.str.size == strlen(string) &&
           !memcmp(value->via.str.ptr, string, value->via.str.size);
}

const msgpack_object *message_get(const msgpack_object *map, const char *key)
{
    if (!map || !key)
        return map;
    for (uint32_t i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++) {
        if (string_equals(&map->via.map.ptr[i].key, key))
            return &map->via.map.ptr[i].val;
    }
    return NULL;
}

static msgpack_object_union get_typed(const msgpack_object *map, const char *key,
                                      msgpack_object_type type)
{
    static const msgpack_object_union nothing;
    const msgpack_object *value = message_get(map, key);
    return value && value->type == type ? value->via : nothing;
}

uint64_t message_get_uint(const msgpack_object *map, const char *key)
{
    return get_typed(map, key, MSGPACK_OBJECT_POSITIVE_INTEGER).u64;
}

bool message_get_bool(const msgpack_object *map, const char *key)
{
    return get_typed(map, key, MSGPACK_OBJECT_BOOLEAN).boolean;
}

char *message_dup_string(const msgpack_object *map, const char *key)
{
    msgpack_object_str string = get_typed(map, key, MSGPACK_OBJECT_STR).str;
    return must_strndup(string.ptr, string.size);
}

struct cursor message_get_bytes(const msgpack_object *map, const char *key)
{
    msgpack_object_bin bytes = get_typed(map, key, MSGPACK_OBJECT_BIN).bin;
    return cursor_over(bytes.ptr, bytes.size);
}

struct identity message_get_identity(const msgpack_object *map, const char *key)
{
    struct cursor bytes = message_get_bytes(map, key);
    uint8_t tag = cursor_u8(&bytes);
    return identity_unpack(tag, bytes.at, cursor_left(&bytes));
}

msgpack_object_array message_get_array(const msgpack_object *map, const char *key)
{
    return get_typed(map, key, MSGPACK_OBJECT_ARRAY).array;
}
