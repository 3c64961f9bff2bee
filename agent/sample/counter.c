#include "agent/sample/counter.h"

#include <sys/param.h>

#include "agent/perf/perf_open.h"
#include "agent/system/proc.h"
#include "shared/base/clock.h"

/* One event's counts for a thread, a CPU or the whole target. */
struct row {
    uint32_t place, event;
    uint64_t value, raw, enabled, running;
};

typedef VECTOR(struct row) row_list;

static void refresh_names(struct counter *counter)
{
    vector_for_each (tid, &counter->events->target.tids) {
        char *name = table_get_pointer(&counter->names, *tid) ?: must_calloc(1, TASK_NAME_SIZE);
        table_put_pointer(&counter->names, *tid, name);
        proc_read_name(*tid, name);
    }
}

void counter_init(struct counter *counter, const struct record_request *request,
                  struct perf_events *events, struct replay *replay)
{
    *counter = (struct counter){
        .request = request, .events = events, .replay = replay, .start = clock_now()};
    counter->next_report = counter->start + request->count_interval;
    if (request->count_by_thread)
        refresh_names(counter);
}

void counter_deinit(struct counter *counter)
{
    table_for_each (entry, &counter->names)
        free(table_entry_pointer(entry));
    table_deinit(&counter->names);
    vector_deinit(&counter->reported);
}

static uint32_t place_of(const struct counter *counter, const struct perf_descriptor *descriptor)
{
    if (counter->request->count_by_thread)
        return descriptor->tid;
    return counter->request->count_by_cpu ? descriptor->cpu : 0;
}

/* Software events never wait for a counter. */
static bool can_be_shared(const struct counter *counter, uint32_t event)
{
    uint32_t type = counter->events->plan.events.items[event].attr.type;
    return type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT;
}

static struct perf_reading read_since(const struct perf_descriptor *descriptor,
                                      struct perf_reading *last)
{
    struct perf_reading now = perf_descriptor_read(descriptor), before = *last;
    *last = now;
    return (struct perf_reading){.value = now.value - MIN(now.value, before.value),
                                 .enabled = now.enabled - MIN(now.enabled, before.enabled),
                                 .running = now.running - MIN(now.running, before.running)};
}

/*
 * A thread's counter for one CPU counts as "enabled" while the thread runs on any CPU. Only the
 * dummy after it measures how long it could have counted. Each counter is scaled separately,
 * because clusters run at different speeds.
 */
static void read_rows(struct counter *counter, row_list *rows)
{
    while (counter->reported.count < counter->events->descriptors.count)
        vector_push(&counter->reported, (struct perf_reading){0});
    uint64_t stay = 0;
    for (size_t i = counter->events->descriptors.count; i--;) {
        const struct perf_descriptor *descriptor = &counter->events->descriptors.items[i];
        struct perf_reading reading = read_since(descriptor, &counter->reported.items[i]);
        if (descriptor->event == DUMMY_EVENT) {
            stay = reading.running;
            continue;
        }
        if (!can_be_shared(counter, descriptor->event))
            reading.enabled = reading.running;
        else if (descriptor->tid != ALL_TASKS && descriptor->cpu != ANY_CPU)
            reading.enabled = MAX(stay, reading.running);
        struct row row = {place_of(counter, descriptor),
                          descriptor->event,
                          reading.value,
                          reading.value,
                          reading.enabled,
                          reading.running};
        if (row.running && row.running < row.enabled)
            row.value = (double)row.raw * row.enabled / row.running;
        vector_push(rows, row);
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return COMPARE(a->place, b->place) ?: COMPARE(a->event, b->event);
}

static void add_up_rows(row_list *rows)
{
    vector_sort(rows, compare_rows);
    size_t kept = 0;
    vector_for_each (row, rows) {
        if (!kept || compare_rows(&rows->items[kept - 1], row)) {
            rows->items[kept++] = *row;
            continue;
        }
        struct row *sum = &rows->items[kept - 1];
        sum->value += row->value;
        sum->raw += row->raw;
        sum->enabled += row->enabled;
        sum->running += row->running;
    }
    rows->count = kept;
}

static void put_row(const struct counter *counter, const struct row *row,
                    struct message_writer *counts)
{
    const struct event_spec *spec = &counter->events->plan.events.items[row->event].spec;
    message_open_map(counts, NULL);
    message_put_uint(counts, "event", row->event);
    if (counter->request->count_by_thread) {
        message_put_uint(counts, "tid", row->place);
        message_put_string(counts, "thread", table_get_pointer(&counter->names, row->place));
    } else if (counter->request->count_by_cpu) {
        message_put_uint(counts, "cpu", row->place);
    }
    message_put_uint(counts, "value", row->value);
    message_put_uint(counts, "raw", row->raw);
    message_put_uint(counts, "enabled", row->enabled);
    message_put_uint(counts, "running", row->running);
    if (spec->scale)
        message_put_string(counts, "scale", spec->scale);
    if (spec->unit)
        message_put_string(counts, "unit", spec->unit);
    message_close(counts);
}

static void report(struct counter *counter, uint64_t now, bool total)
{
    AUTO_VECTOR row_list rows = {0};
    read_rows(counter, &rows);
    add_up_rows(&rows);
    if (counter->request->count_by_thread)
        refresh_names(counter);
    MESSAGE_WRITER(counts, MESSAGE_COUNTS);
    message_put_uint(&counts, "elapsed", now - counter->start);
    message_put_bool(&counts, "total", total);
    message_open_array(&counts, "rows");
    vector_for_each (row, &rows)
        put_row(counter, row, &counts);
    replay_add(counter->replay, &counts, PRIORITY_SAMPLES);
}

uint64_t counter_tick(struct counter *counter, uint64_t now)
{
    uint64_t interval = counter->request->count_interval;
    if (!interval)
        return UINT64_MAX;
    if (now >= counter->next_report) {
        /* While the replay buffer is full, the current interval is extended. */
        if (!replay_is_full(counter->replay))
            report(counter, now, false);
        counter->next_report = now + interval - (now - counter->start) % interval;
    }
    return counter->next_report - now;
}

void counter_finish(struct counter *counter, uint64_t now)
{
    if (counter->request->count_interval)
        report(counter, now, false);
    counter->reported.count = 0;
    report(counter, now, true);
}
