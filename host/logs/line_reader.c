#include "host/logs/line_reader.h"

#include <errno.h>
#include <poll.h>

enum { BATCH_SIZE = 1 << 20 };

void line_reader_deinit(struct line_reader *reader)
{
    buffer_deinit(&reader->bytes);
}

struct error *line_reader_fill(struct line_reader *reader)
{
    struct buffer *bytes = &reader->bytes;
    buffer_drop_front(bytes, reader->taken);
    reader->taken = 0;
    struct pollfd input = {.fd = reader->fd, .events = POLLIN};
    /* A pipe holds less than a batch. */
    for (int wait = -1; !reader->has_ended && bytes->size < BATCH_SIZE && poll(&input, 1, wait) > 0;
         wait = 0) {
        ssize_t size = read(reader->fd, buffer_reserve(bytes, BATCH_SIZE), BATCH_SIZE);
        if (size < 0 && errno != EINTR && errno != EAGAIN)
            return error_errno(errno, "cannot read %s", reader->name);
        bytes->size += size > 0 ? size : 0;
        reader->has_ended = !size;
    }
    return NULL;
}

bool line_reader_next(struct line_reader *reader, struct line *out)
{
    size_t left = reader->bytes.size - reader->taken, size = 0;
    if (!left)
        return false;
    const char *text = (const char *)reader->bytes.bytes + reader->taken;
    size_t limit = left < LINE_MAX_SIZE ? left : LINE_MAX_SIZE;
    while (size < limit && text[size] != '\n' && text[size] != '\r')
        size++;
    size_t end = size;
    while (end < limit && text[end] == '\r')
        end++;
    if (end < left && text[end] == '\n')
        end++;
    else if (end == left && left < LINE_MAX_SIZE && !reader->has_ended)
        return false;
    *out = (struct line){text, size, end - size};
    reader->taken += end;
    reader->has_given_lines = true;
    return true;
}

struct error *line_reader_check_encoding(const struct line_reader *reader)
{
    const uint8_t *bytes = reader->bytes.bytes;
    if (reader->has_given_lines || reader->bytes.size < 2 ||
        (memcmp(bytes, "\xff\xfe", 2) != 0 && memcmp(bytes, "\xfe\xff", 2) != 0))
        return NULL;
    return error_create("cannot read %s: it is in UTF-16; convert it with iconv -f UTF-16 -t UTF-8",
                        reader->name);
}
