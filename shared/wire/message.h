/*
 * Messages are msgpack maps with string keys, one of which is "type". A reader ignores unknown
 * keys, and takes a missing or mistyped value as zero, empty or false. This lets the capture format
 * gain keys without breaking older readers.
 */
#pragma once

#include <msgpack.h>
#include <stdbool.h>

#include "shared/base/buffer.h"
#include "shared/base/cursor.h"
#include "shared/model/identity.h"
#include "shared/wire/message_type.h"

enum { MESSAGE_MAX_DEPTH = 8, MESSAGE_MAX_VALUES = 1 << 20 };

/* Writing. `key` is NULL for an element of an array. */

struct message_writer {
    enum message_type type;
    struct buffer buffer;
    msgpack_packer packer;
    struct {
        size_t header;
        uint32_t count;
    } open[MESSAGE_MAX_DEPTH];
    unsigned depth;
};

void message_writer_init(struct message_writer *writer, enum message_type type);
void message_writer_init_named(struct message_writer *writer, const char *type);
void message_writer_deinit(struct message_writer *writer);

/* Declares a writer that is released with its scope. */
#define MESSAGE_WRITER(name, type)                                                                 \
    AUTO(message_writer_deinit) struct message_writer name;                                        \
    _Generic((type), char *: message_writer_init_named, const char *: message_writer_init_named, default: message_writer_init)(&(name), (type))

void message_put_uint(struct message_writer *writer, const char *key, uint64_t value);
void message_put_bool(struct message_writer *writer, const char *key, bool value);
void message_put_string(struct message_writer *writer, const char *key, const char *value);
void message_put_bytes(struct message_writer *writer, const char *key, const void *bytes,
                       size_t size);
void message_put_identity(struct message_writer *writer, const char *key,
                          const struct identity *identity);
void message_open_array(struct message_writer *writer, const char *key);
void message_open_map(struct message_writer *writer, const char *key);
void message_close(struct message_writer *writer);

/* Closes all open containers. The writer keeps ownership of the bytes. */
struct buffer *message_finish(struct message_writer *writer);

/* Reading. Values point into the message and its input. With a NULL key, `map` is the value. */

struct message {
    enum message_type type;
    msgpack_unpacked unpacked;
    const msgpack_object *root;
    const uint8_t *bytes; /* the input */
    size_t size;
};

/* Call message_deinit() whether or not this succeeds. */
struct error *message_parse(struct message *message, const void *bytes, size_t size);
void message_deinit(struct message *message);
#define AUTO_MESSAGE AUTO(message_deinit)

/* NULL if there is no such key. Every getter takes a NULL map. */
const msgpack_object *message_get(const msgpack_object *map, const char *key);
uint64_t message_get_uint(const msgpack_object *map, const char *key);
bool message_get_bool(const msgpack_object *map, const char *key);
char *message_dup_string(const msgpack_object *map, const char *key); /* the caller frees it */
struct cursor message_get_bytes(const msgpack_object *map, const char *key);
struct identity message_get_identity(const msgpack_object *map, const char *key);
msgpack_object_array message_get_array(const msgpack_object *map, const char *key);
