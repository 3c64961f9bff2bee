#include "host/views/device/event_table.h"

#include <fnmatch.h>

#include "host/output/grid.h"
#include "host/output/json.h"
#include "host/output/text.h"
#include "shared/wire/protocol.h"

struct listed_event {
    char *name, *kind;
    char *cpus; /* empty for all */
    bool samples;
};

typedef VECTOR(struct listed_event) listed_events;

static void listed_event_deinit(struct listed_event *event)
{
    free(event->name);
    free(event->kind);
    free(event->cpus);
}

static void listed_events_deinit(listed_events *events)
{
    vector_for_each (event, events)
        listed_event_deinit(event);
    vector_deinit(events);
}

static bool matches(const char *pattern, const char *name, const char *kind)
{
    return !pattern || !strcmp(pattern, kind) || strcasestr(name, pattern) ||
           !fnmatch(pattern, name, FNM_CASEFOLD);
}

static void read_events(const struct message *answer, const char *pattern, listed_events *events)
{
    msgpack_object_array all = message_get_array(answer->root, "events");
    for (uint32_t i = 0; i < all.size; i++) {
        struct listed_event event = {
            message_dup_string(&all.ptr[i], "name"), message_dup_string(&all.ptr[i], "kind"),
            message_dup_string(&all.ptr[i], "cpus"), message_get_bool(&all.ptr[i], "samples")};
        if (matches(pattern, event.name, event.kind))
            vector_push(events, event);
        else
            listed_event_deinit(&event);
    }
}

static void put_strings(struct json parent, const char *key, const msgpack_object *map)
{
    AUTO(string_list_deinit) string_list strings = {0};
    message_get_strings(map, key, &strings);
    struct json array = json_put_array(parent, key);
    vector_for_each (string, &strings)
        json_put_string(array, NULL, *string);
}

static void print_json(const struct message *answer, const listed_events *events, FILE *out)
{
    struct json root = json_open(out, JSON_INDENTED), array = json_put_array(root, "events");
    vector_for_each (event, events) {
        struct json item = json_put_object(array, NULL);
        json_put_string(item, "name", event->name);
        json_put_string(item, "kind", event->kind);
        json_put_bool(item, "samples", event->samples);
        if (*event->cpus)
            json_put_string(item, "cpus", event->cpus);
    }
    array = json_put_array(root, "pmus");
    msgpack_object_array pmus = message_get_array(answer->root, "pmus");
    for (uint32_t i = 0; i < pmus.size; i++) {
        AUTO_FREE char *name = message_dup_string(&pmus.ptr[i], "name");
        AUTO_FREE char *cpus = message_dup_string(&pmus.ptr[i], "cpus");
        struct json item = json_put_object(array, NULL);
        json_put_string(item, "name", name);
        if (*cpus)
            json_put_string(item, "cpus", cpus);
        put_strings(item, "terms", &pmus.ptr[i]);
    }
    put_strings(root, "notices", answer->root);
    json_close(root);
}

static void add_event(struct grid *grid, const struct listed_event *event)
{
    grid_add(grid, STYLE_PLAIN, "%s", event->name);
    grid_add(grid, STYLE_DIM, "%s%s%s%s", event->kind, *event->cpus ? ", on CPUs " : "",
             event->cpus, event->samples ? "" : ", only for stat");
}

/* Returns how many tracepoints the row stands for. */
static size_t add_group(struct grid *grid, const struct listed_event *first, size_t left)
{
    size_t length = strcspn(first->name, ":"), count = 1;
    while (count < left && !strncmp(first[count].name, first->name, length + 1))
        count++;
    grid_add(grid, STYLE_PLAIN, "%.*s:*", (int)length, first->name);
    grid_add(grid, STYLE_DIM, "%zu tracepoint%s", count, text_plural(count));
    return count;
}

static void add_pmu(struct grid *grid, const msgpack_object *pmu, const char *pattern)
{
    AUTO_FREE char *name = message_dup_string(pmu, "name");
    if (!matches(pattern, name, "pmu"))
        return;
    AUTO(string_list_deinit) string_list terms = {0};
    message_get_strings(pmu, "terms", &terms);
    AUTO_BUFFER struct buffer text = {0};
    vector_for_each (term, &terms)
        buffer_printf(&text, "%s%s", text.size ? ", " : "", *term);
    grid_add(grid, STYLE_PLAIN, "%s/TERM=VALUE,.../", name);
    grid_add(grid, STYLE_DIM, "terms: %s", buffer_string(&text));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct listed_event *)a)->name, ((const struct listed_event *)b)->name);
}

static void print_text(const struct message *answer, listed_events *events, const char *pattern,
                       FILE *out)
{
    AUTO(grid_deinit) struct grid grid = {0};
    grid_add_column(&grid, "Event", false);
    grid_add_column(&grid, "Kind", false);
    size_t next = 0;
    while (next < events->count && strcmp(events->items[next].kind, "tracepoint") != 0)
        add_event(&grid, &events->items[next++]);
    msgpack_object_array pmus = message_get_array(answer->root, "pmus");
    for (uint32_t i = 0; i < pmus.size; i++)
        add_pmu(&grid, &pmus.ptr[i], pattern);
    if (next < events->count)
        qsort(events->items + next, events->count - next, sizeof(*events->items), compare_names);
    while (next < events->count) {
        if (pattern)
            add_event(&grid, &events->items[next++]);
        else
            next += add_group(&grid, &events->items[next], events->count - next);
    }
    struct terminal terminal = terminal_probe(out);
    terminal.width = 0; /* a shortened name cannot be given to -e */
    if (grid.cells.count)
        grid_print(&grid, &terminal, out);
}

size_t event_table_print(const struct message *answer, const char *pattern, bool json, FILE *out)
{
    AUTO(listed_events_deinit) listed_events events = {0};
    read_events(answer, pattern, &events);
    if (json)
        print_json(answer, &events, out);
    else
        print_text(answer, &events, pattern, out);
    return events.count;
}
