#include "shared/perf/tracepoint_fields.h"

#include <stdio.h>
#include <sys/param.h>

void tracepoint_fields_parse(const char *format, tracepoint_field_list *fields)
{
    for (struct tracepoint_field field; tracepoint_next_field(&format, &field);)
        vector_push(fields, field);
}

void tracepoint_fields_put(struct message_writer *fact, const tracepoint_field_list *fields)
{
    message_open_array(fact, "fields");
    vector_for_each (field, fields) {
        message_open_map(fact, NULL);
        message_put_string(fact, "name", field->name);
        message_put_string(fact, "declaration", field->declaration);
        message_put_uint(fact, "offset", field->offset);
        message_put_uint(fact, "size", field->size);
        message_put_bool(fact, "signed", field->is_signed);
        message_close(fact);
    }
    message_close(fact);
}

void tracepoint_fields_get(const struct message *fact, tracepoint_field_list *fields)
{
    msgpack_object_array all = message_get_array(fact->root, "fields");
    for (uint32_t i = 0; i < all.size; i++) {
        AUTO_FREE char *name = message_dup_string(&all.ptr[i], "name");
        AUTO_FREE char *declaration = message_dup_string(&all.ptr[i], "declaration");
        struct tracepoint_field field = {.offset = message_get_uint(&all.ptr[i], "offset"),
                                         .size = message_get_uint(&all.ptr[i], "size"),
                                         .is_signed = message_get_bool(&all.ptr[i], "signed")};
        snprintf(field.name, sizeof(field.name), "%s", name);
        snprintf(field.declaration, sizeof(field.declaration), "%s", declaration);
        tracepoint_field_classify(&field);
        vector_push(fields, field);
    }
}

static struct cursor part_of(struct cursor raw, uint64_t offset, uint64_t size)
{
    cursor_take(&raw, offset);
    return cursor_slice(&raw, size);
}

uint64_t tracepoint_read_number(const struct tracepoint_field *field, struct cursor raw)
{
    struct cursor bytes = part_of(raw, field->offset, field->width);
    uint64_t value = cursor_uint(&bytes, field->width);
    uint64_t sign = field->type == TRACEPOINT_SIGNED ? UINT64_C(1) << (8 * field->width - 1) : 0;
    return (value ^ sign) - sign;
}

/* Where the offset in a dynamic array's location counts from. */
static uint64_t origin_of(const struct tracepoint_field *field)
{
    return field->place == TRACEPOINT_AT_REL_LOC ? field->offset + field->size : 0;
}

struct cursor tracepoint_read_text(const struct tracepoint_field *field, struct cursor raw)
{
    struct cursor text = part_of(raw, field->offset, field->size);
    if (field->place != TRACEPOINT_IN_PLACE) {
        uint32_t location = cursor_u32(&text);
        text = part_of(raw, origin_of(field) + (location & UINT16_MAX), location >> 16);
    }
    size_t size = cursor_left(&text);
    return cursor_over(text.at, size ? strnlen((const char *)text.at, size) : 0);
}

void tracepoint_copy_fields(const tracepoint_field_list *fields, struct cursor raw,
                            struct buffer *out)
{
    out->size = 0;
    vector_for_each (field, fields) {
        if (field->offset + field->size > cursor_left(&raw))
            return;
    }
    vector_for_each (field, fields) {
        while (out->size < field->offset + field->size)
            buffer_put_u8(out, 0);
    }
    vector_for_each (field, fields) {
        struct cursor value = field->type == TRACEPOINT_TEXT
                                  ? tracepoint_read_text(field, raw)
                                  : part_of(raw, field->offset, field->width);
        size_t size = MIN(cursor_left(&value), TRACEPOINT_MAX_TEXT + 1);
        if (size && field->place == TRACEPOINT_IN_PLACE) {
            memcpy(out->bytes + field->offset, value.at, size);
        } else if (size) {
            uint32_t location = size << 16 | (uint16_t)(out->size - origin_of(field));
            memcpy(out->bytes + field->offset, &location, sizeof(location));
            buffer_put(out, value.at, size);
        }
    }
}
