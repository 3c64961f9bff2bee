#include "shared/base/buffer.h"

void buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t wanted = buffer->size + extra, doubled = buffer->capacity ? buffer->capacity * 2 : 64;
    buffer->capacity = wanted > doubled ? wanted : doubled;
    buffer->bytes = must_reallocarray(buffer->bytes, buffer->capacity, 1);
}

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

void buffer_put_string(struct buffer *buffer, const char *string)
{
    buffer_put(buffer, string, strlen(string) + 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = must_vformat(format, arguments);
    va_end(arguments);
    buffer_put_string(buffer, text);
    buffer->size--;
}

char *buffer_string(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = 0;
    return (char *)buffer->bytes;
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (size && buffer->size)
        memmove(buffer->bytes, buffer->bytes + size, buffer->size);
}
