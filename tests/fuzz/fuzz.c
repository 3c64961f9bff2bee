#include "tests/fuzz/fuzz.h"

#include <json-c/json.h>
#include <stdio.h>

#include "shared/wire/message.h"
#include "tests/fuzz/scratch.h"

static const char separator[] = "\n~~\n";

size_t fuzz_run(const struct fuzz_target *target, const void *bytes, size_t size)
{
    scratch_confine(true);
    size_t results = target->run(cursor_over(bytes, size));
    scratch_confine(false);
    return results;
}

void seed_list_deinit(seed_list *seeds)
{
    vector_for_each (seed, seeds)
        buffer_deinit(seed);
    vector_deinit(seeds);
}

struct cursor part_next(struct cursor *input)
{
    const uint8_t *end = memmem(input->at, cursor_left(input), separator, strlen(separator));
    struct cursor part = cursor_slice(input, (end ?: input->end) - input->at);
    cursor_take(input, end ? strlen(separator) : 0);
    return part;
}

void part_put(struct buffer *seed, const void *bytes, size_t size)
{
    buffer_put(seed, bytes, size);
    buffer_put(seed, separator, strlen(separator));
}

static void put_value(struct message_writer *writer, const char *key, struct json_object *value)
{
    const char *text = json_object_get_string(value);
    if (json_object_is_type(value, json_type_object)) {
        message_open_map(writer, key);
        json_object_object_foreach(value, name, member) put_value(writer, name, member);
        message_close(writer);
    } else if (json_object_is_type(value, json_type_array)) {
        message_open_array(writer, key);
        for (size_t i = 0; i < json_object_array_length(value); i++)
            put_value(writer, NULL, json_object_array_get_idx(value, i));
        message_close(writer);
    } else if (json_object_is_type(value, json_type_boolean)) {
        message_put_bool(writer, key, json_object_get_boolean(value));
    } else if (json_object_is_type(value, json_type_int)) {
        message_put_uint(writer, key, json_object_get_uint64(value));
    } else if (*text == '@') {
        message_put_bytes(writer, key, text + 1, strlen(text + 1));
    } else {
        message_put_string(writer, key, text);
    }
}

void part_put_message(struct buffer *seed, char letter, const char *json)
{
    struct json_object *root = json_tokener_parse(json);
    REQUIRE(root);
    MESSAGE_WRITER(writer, json_object_get_string(json_object_object_get(root, "type")));
    json_object_object_del(root, "type");
    json_object_object_foreach(root, name, member) put_value(&writer, name, member);
    json_object_put(root);
    buffer_put_u8(seed, letter);
    const struct buffer *bytes = message_finish(&writer);
    part_put(seed, bytes->bytes, bytes->size);
}

void broken_promise(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, condition);
    abort();
}

void touch_bytes(const void *bytes, size_t size)
{
    if (size) {
        const void *volatile found = memchr(bytes, 0xa7, size);
        volatile uint8_t last = ((const uint8_t *)bytes)[size - 1];
        (void)found, (void)last;
    }
}

void touch_string(const char *string)
{
    volatile size_t length = string ? strlen(string) : 0;
    (void)length;
}

bool succeeded(struct error *error)
{
    if (!error)
        return true;
    REQUIRE(*error->message);
    error_destroy(error);
    return false;
}
