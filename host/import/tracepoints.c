#include "host/import/tracepoints.h"

#include "shared/base/affix.h"
#include "shared/perf/tracepoint_fields.h"

static void send_format(const char *name, const char *format, const struct recorded_event *event,
                        const struct fact_sink *sink)
{
    MESSAGE_WRITER(fact, MESSAGE_TRACEPOINT);
    message_put_uint(&fact, "event", event->index);
    message_put_string(&fact, "name", name);
    message_put_uint(&fact, "id", event->attr.config);
    AUTO_VECTOR tracepoint_field_list fields = {0};
    /* A group's member has no period, and its samples are made from those of its leader. */
    if (event->attr.sample_type & PERF_SAMPLE_RAW && event->attr.sample_period)
        tracepoint_fields_parse(format, &fields);
    tracepoint_fields_put(&fact, &fields);
    fact_emit(sink, &fact);
}

static void read_formats(struct cursor *data, const char *system, struct perf_header *header,
                         const struct fact_sink *sink)
{
    for (uint32_t left = cursor_u32(data); left && !data->failed; left--) {
        struct cursor bytes = cursor_slice(data, cursor_u64(data));
        AUTO_FREE char *format = must_strndup((const char *)bytes.at, cursor_left(&bytes));
        if (!has_prefix(format, "name: "))
            continue;
        const char *own = format + strlen("name: ");
        AUTO_FREE char *name = must_format("%s:%.*s", system, (int)strcspn(own, "\n"), own);
        uint64_t id = tracepoint_number_after(format, "\nID:");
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

void tracepoints_teach(struct sched_reader *reader, const struct perf_header *header,
                       const struct message *fact)
{
    uint64_t index = message_get_uint(fact->root, "event");
    AUTO_FREE char *name = message_dup_string(fact->root, "name");
    struct sched_format *format = NULL;
    vector_for_each (event, &header->events) {
        if (event->index == index && !event->attr.freq && event->attr.sample_period == 1 &&
            (event->attr.sample_type & PERF_SAMPLE_RAW))
            format = sched_reader_add(reader, index, name);
    }
    AUTO_VECTOR tracepoint_field_list fields = {0};
    if (format)
        tracepoint_fields_get(fact, &fields);
    vector_for_each (field, &fields)
        sched_format_add_field(format, field->name, field->offset, field->size);
}
