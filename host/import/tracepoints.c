#include "host/import/tracepoints.h"

#include <ctype.h>

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

/* "\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;" */
static void put_field(struct message_writer *fact, const char *line)
{
    const char *label = strstr(line, "field:");
    if (!label || !strstr(line, "offset:"))
        return;
    const char *start = label + strlen("field:"), *end = strchrnul(start, ';');
    AUTO_FREE char *declaration = must_strndup(start, end - start);
    if (end > start && end[-1] == ']')
        end = memrchr(start, '[', end - start) ?: end;
    const char *word = end;
    while (word > start && (isalnum((unsigned char)word[-1]) || word[-1] == '_'))
        word--;
    AUTO_FREE char *name = must_strndup(word, end - word);
    message_open_map(fact, NULL);
    message_put_string(fact, "name", name);
    message_put_string(fact, "declaration", declaration);
    message_put_uint(fact, "offset", number_after(line, "offset:"));
    message_put_uint(fact, "size", number_after(line, "size:"));
    message_put_bool(fact, "signed", number_after(line, "signed:"));
    message_close(fact);
}

static void send_format(const char *name, const char *format, const struct recorded_event *event,
                        const struct fact_sink *sink)
{
    MESSAGE_WRITER(fact, "tracepoint");
    message_put_uint(&fact, "event", event->index);
    message_put_string(&fact, "name", name);
    message_put_uint(&fact, "id", event->attr.config);
    message_open_array(&fact, "fields");
    AUTO_FREE char *lines = must_strdup(format);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        if (isspace((unsigned char)*line))
            put_field(&fact, line);
    }
    fact_emit(sink, &fact);
}

static void read_formats(struct cursor *data, const char *system, struct perf_header *header,
                         const struct fact_sink *sink)
{
    for (uint32_t left = cursor_u32(data); left && !data->failed; left--) {
        struct cursor bytes = cursor_slice(data, cursor_u64(data));
        AUTO_FREE char *format = must_strndup((const char *)bytes.at, cursor_left(&bytes));
        if (strncmp(format, "name: ", strlen("name: ")) != 0)
            continue;
        const char *own = format + strlen("name: ");
        AUTO_FREE char *name = must_format("%s:%.*s", system, (int)strcspn(own, "\n"), own);
        uint64_t id = number_after(format, "\nID:");
        vector_for_each (event, &header->events) {
            if (event->attr.type != PERF_TYPE_TRACEPOINT || event->attr.config != id)
                continue;
            event->name = event->name ?: string_pool_keep(&header->strings, name);
            send_format(name, format, event, sink);
        }
    }
}

/* The layout is that of trace-cmd.dat(5), up to its event formats. */
void tracepoints_send(struct cursor data, struct perf_header *header, const struct fact_sink *sink)
{
    enum { MAGIC_SIZE = 10, MACHINE_SIZE = 6, HEADER_FILES = 2 };
    cursor_take(&data, MAGIC_SIZE);
    cursor_string(&data);
    cursor_take(&data, MACHINE_SIZE);
    for (int i = 0; i < HEADER_FILES; i++) {
        cursor_string(&data);
        cursor_take(&data, cursor_u64(&data));
    }
    read_formats(&data, "ftrace", header, sink);
    for (uint32_t left = cursor_u32(&data); left && !data.failed; left--)
        read_formats(&data, cursor_string(&data), header, sink);
}
