#include "host/output/json.h"

#include <inttypes.h>
#include <math.h>

#include "host/output/text.h"

enum { MAX_DEPTH = 64, BUFFER_SIZE = 32 << 10, REMEMBERED_KEYS = 256, LONGEST_NUMBER = 24 };

struct container {
    uint32_t serial;
    uint32_t first_key; /* where its keys start in the writer's list */
    char closer;
    bool has_values, has_lines;
};

struct json_writer {
    FILE *out;
    struct buffer *memory; /* in place of `out` */
    bool indents;
    uint32_t depth, serial, key_count;
    struct container open[MAX_DEPTH];
    uint64_t key_hashes[REMEMBERED_KEYS];
    size_t size;
    char buffer[BUFFER_SIZE];
};

static void emit(const struct json_writer *writer, const char *bytes, size_t size)
{
    if (writer->memory)
        buffer_put(writer->memory, bytes, size);
    else
        fwrite(bytes, 1, size, writer->out);
}

static void flush(struct json_writer *writer)
{
    emit(writer, writer->buffer, writer->size);
    writer->size = 0;
}

/* Returns where the next `size` bytes go. Pass their end to advance(). */
static inline char *reserve(struct json_writer *writer, size_t size)
{
    if (size > BUFFER_SIZE - writer->size)
        flush(writer);
    return writer->buffer + writer->size;
}

static inline void advance(struct json_writer *writer, const char *end)
{
    writer->size = end - writer->buffer;
}

static inline void write_char(struct json_writer *writer, char c)
{
    char *at = reserve(writer, 1);
    advance(writer, at + 1);
    *at = c;
}

static void write_bytes(struct json_writer *writer, const char *bytes, size_t size)
{
    char *at = reserve(writer, size);
    if (size > BUFFER_SIZE)
        emit(writer, bytes, size);
    else
        advance(writer, mempcpy(at, bytes, size));
}

/* Writes one character, escaped if need be, and returns its length in `text`. */
static size_t write_special(struct json_writer *writer, const char *text)
{
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *known = strchr(special, *text);
    uint32_t character;
    size_t length = text_decode_utf8(text, &character);
    char escape[LONGEST_NUMBER];
    if (known)
        write_bytes(writer, (char[]){'\\', letters[known - special]}, 2);
    else if (!length)
        write_bytes(writer, "\uFFFD", strlen("\uFFFD"));
    else if (text_is_control(character))
        write_bytes(writer, escape, snprintf(escape, sizeof(escape), "\\u%04" PRIx32, character));
    else
        write_bytes(writer, text, length);
    return length ?: 1;
}

static inline bool is_plain(unsigned char c)
{
    static const bool plain[256] = {[' ' ... '!'] = 1, ['#' ... '['] = 1, [']' ... '~'] = 1};
    return plain[c];
}

static inline void write_string(struct json_writer *writer, const char *text)
{
    enum { RUN = 256 };
    char *at = reserve(writer, RUN + 2);
    *at++ = '"';
    for (;;) {
        for (const char *end = at + RUN; at < end && is_plain(*text);)
            *at++ = *text++;
        if (!*text)
            break;
        advance(writer, at);
        text += write_special(writer, text);
        at = reserve(writer, RUN + 1);
    }
    *at++ = '"';
    advance(writer, at);
}

/* With at least `least` digits. fprintf() would take most of the time of a large export. */
static inline void write_digits(struct json_writer *writer, uint64_t number, int least)
{
    char digits[2 * LONGEST_NUMBER], *end = digits + LONGEST_NUMBER, *first = end;
    do
        *--first = (char)('0' + number % 10);
    while ((number /= 10) | (--least > 0));
    /* A copy of a fixed size needs no call. */
    char *at = memcpy(reserve(writer, LONGEST_NUMBER), first, LONGEST_NUMBER);
    advance(writer, at + (end - first));
}

static void start_line(struct json_writer *writer, uint32_t depth)
{
    write_char(writer, '\n');
    for (uint32_t i = 0; writer->indents && i < 2 * depth; i++)
        write_char(writer, ' ');
}

static void close_innermost(struct json_writer *writer)
{
    const struct container *container = &writer->open[--writer->depth];
    if (container->has_lines && container->has_values)
        start_line(writer, writer->depth);
    write_char(writer, container->closer);
    writer->key_count = container->first_key;
}

static bool is_new_key(struct json_writer *writer, const struct container *object, const char *key)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (; *key; key++)
        hash = (hash ^ (unsigned char)*key) * UINT64_C(0x100000001b3);
    for (uint32_t i = object->first_key; i < writer->key_count; i++)
        if (writer->key_hashes[i] == hash)
            return false;
    if (writer->key_count < REMEMBERED_KEYS)
        writer->key_hashes[writer->key_count++] = hash;
    return true;
}

/* Writes all that comes before a value. False if the value is to be left out. */
static inline bool start_value(struct json parent, const char *key)
{
    struct json_writer *writer = parent.writer;
    if (!writer)
        return false;
    struct container *container = &writer->open[parent.depth];
    if (parent.depth >= writer->depth || container->serial != parent.serial)
        abort();
    while (writer->depth > parent.depth + 1)
        close_innermost(writer);
    if (key && !is_new_key(writer, container, key))
        return false;
    if (container->has_values)
        write_char(writer, ',');
    container->has_values = true;
    if (container->has_lines)
        start_line(writer, writer->depth);
    if (key) {
        write_string(writer, key);
        write_char(writer, ':');
        if (writer->indents)
            write_char(writer, ' ');
    }
    return true;
}

static struct json open_container(struct json_writer *writer, const char *brackets, bool has_lines)
{
    if (writer->depth == MAX_DEPTH)
        abort();
    write_char(writer, brackets[0]);
    writer->open[writer->depth] = (struct container){.serial = ++writer->serial,
                                                     .first_key = writer->key_count,
                                                     .closer = brackets[1],
                                                     .has_lines = has_lines || writer->indents};
    return (struct json){writer, writer->depth++, writer->serial};
}

static struct json open_document(FILE *out, enum json_layout layout, const char *brackets)
{
    /* Clearing all of it would cost more than a short document does. */
    struct json_writer *writer = must_malloc(sizeof(*writer));
    writer->out = out;
    writer->memory = NULL;
    writer->indents = layout == JSON_INDENTED;
    writer->size = writer->depth = writer->serial = writer->key_count = 0;
    return open_container(writer, brackets, false);
}

struct json json_open(FILE *out, enum json_layout layout)
{
    return open_document(out, layout, "{}");
}

struct json json_open_array(FILE *out, enum json_layout layout)
{
    return open_document(out, layout, "[]");
}

void json_redirect(struct json root, struct buffer *out)
{
    root.writer->memory = out;
}

void json_close(struct json root)
{
    struct json_writer *writer = root.writer;
    if (!writer)
        return;
    while (writer->depth)
        close_innermost(writer);
    write_char(writer, '\n');
    flush(writer);
    free(writer);
}

struct json json_put_object(struct json parent, const char *key)
{
    return start_value(parent, key) ? open_container(parent.writer, "{}", false) : (struct json){0};
}

struct json json_put_array(struct json parent, const char *key)
{
    return start_value(parent, key) ? open_container(parent.writer, "[]", false) : (struct json){0};
}

struct json json_put_lines(struct json parent, const char *key)
{
    return start_value(parent, key) ? open_container(parent.writer, "[]", true) : (struct json){0};
}

void json_put_raw(struct json parent, const char *key, const char *json)
{
    if (start_value(parent, key))
        write_bytes(parent.writer, json, strlen(json));
}

void json_put_null(struct json parent, const char *key)
{
    json_put_raw(parent, key, "null");
}

void json_put_bool(struct json parent, const char *key, bool value)
{
    json_put_raw(parent, key, value ? "true" : "false");
}

void json_put_uint(struct json parent, const char *key, uint64_t value)
{
    if (start_value(parent, key))
        write_digits(parent.writer, value, 1);
}

void json_put_int(struct json parent, const char *key, int64_t value)
{
    if (!start_value(parent, key))
        return;
    if (value < 0)
        write_char(parent.writer, '-');
    write_digits(parent.writer, value < 0 ? -(uint64_t)value : (uint64_t)value, 1);
}

void json_put_decimal(struct json parent, const char *key, double value, int decimals)
{
    AUTO_FREE char *text = must_format("%.*f", decimals, value);
    json_put_raw(parent, key, isfinite(value) ? text : "null");
}

void json_put_scaled(struct json parent, const char *key, uint64_t value, int decimals)
{
    if (!start_value(parent, key))
        return;
    uint64_t unit = 1;
    for (int i = 0; i < decimals; i++)
        unit *= 10;
    write_digits(parent.writer, value / unit, 1);
    write_char(parent.writer, '.');
    write_digits(parent.writer, value % unit, decimals);
}

void json_put_string(struct json parent, const char *key, const char *value)
{
    if (!value)
        json_put_null(parent, key);
    else if (start_value(parent, key))
        write_string(parent.writer, value);
}

void json_put_label(struct json parent, const char *key, const char *value)
{
    AUTO_FREE char *safe = text_safe(value);
    json_put_string(parent, key, safe);
}

void json_put_address(struct json parent, const char *key, uint64_t address)
{
    char text[LONGEST_NUMBER];
    snprintf(text, sizeof(text), "0x%" PRIx64, address);
    json_put_string(parent, key, text);
}
