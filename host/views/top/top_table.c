#include "host/views/top/top_table.h"

#include <sys/param.h>

#include "host/output/text.h"
#include "host/views/summary/event_totals.h"

enum { NARROW = 66, USUAL_FILE_WIDTH = 20 };

/* The sums of one table. */
struct tally {
    struct top_table *table;
    const struct top_query *query;
    struct top_row *by_item;
    size_t *counted_in; /* for each location: the last stack that added to its total, from 1 */
    size_t stack;
    location_path path;
};

void top_subject_deinit(struct top_subject *subject)
{
    free(TAKE(subject->name));
    free(TAKE(subject->file));
}

static bool lists_tasks(enum top_kind kind)
{
    return kind == TOP_PROCESSES || kind == TOP_THREADS;
}

/* With borrowed strings. */
static struct top_subject subject_of(const struct locations *locations, enum top_kind kind,
                                     uint32_t item)
{
    if (lists_tasks(kind)) {
        const struct profile_thread *thread = &locations->profile->threads.items[item];
        return kind == TOP_THREADS
                   ? (struct top_subject){(char *)thread->name, "", false, thread->tid}
                   : (struct top_subject){(char *)thread->process, "", false, thread->pid};
    }
    const struct location *location = &locations->all.items[item];
    return (struct top_subject){(char *)location->function,
                                (char *)location_file(locations, location)->path, location->inlined,
                                0};
}

static bool is_subject(const struct locations *locations, enum top_kind kind, uint32_t item,
                       const struct top_subject *wanted)
{
    struct top_subject subject = subject_of(locations, kind, item);
    return subject.id == wanted->id && subject.inlined == wanted->inlined &&
           !strcmp(subject.name, wanted->name) && !strcmp(subject.file, wanted->file);
}

static void count_location(struct tally *tally, uint32_t location, struct amount amount,
                           bool is_self)
{
    if (is_self)
        amount_add(&tally->by_item[location].self, amount);
    if (tally->counted_in[location] != tally->stack)
        amount_add(&tally->by_item[location].total, amount);
    tally->counted_in[location] = tally->stack;
}

/* A function that calls itself directly is one step of a chain. */
static void drop_repeats(location_path *path)
{
    size_t kept = 0;
    vector_for_each (location, path) {
        if (!kept || path->items[kept - 1] != *location)
            path->items[kept++] = *location;
    }
    path->count = kept;
}

/* Whether the stack holds the chain. */
static bool count_neighbours(struct tally *tally, struct amount amount)
{
    const struct top_query *query = tally->query;
    location_path *path = &tally->path;
    drop_repeats(path);
    ptrdiff_t step = query->kind == TOP_CALLERS ? 1 : -1, count = path->count;
    bool found = false;
    for (ptrdiff_t start = 0; start < count; start++) {
        ptrdiff_t at = start;
        size_t matched = 0;
        for (; matched < query->chain_length && at >= 0 && at < count; at += step, matched++) {
            if (!is_subject(tally->table->locations, query->kind, path->items[at],
                            query->chain[matched]))
                break;
        }
        if (matched < query->chain_length)
            continue;
        found = true;
        if (at >= 0 && at < count)
            count_location(tally, path->items[at], amount, (step > 0 ? start : at) == 0);
    }
    return found;
}

static bool count_stack(struct tally *tally, const struct stack_sum *sum)
{
    const struct top_query *query = tally->query;
    const struct locations *locations = tally->table->locations;
    if ((query->process && !is_subject(locations, TOP_PROCESSES, sum->group, query->process)) ||
        (query->thread && !is_subject(locations, TOP_THREADS, sum->group, query->thread)))
        return false;
    if (lists_tasks(query->kind)) {
        amount_add(&tally->by_item[sum->group].self, sum->amount);
        amount_add(&tally->by_item[sum->group].total, sum->amount);
        return true;
    }
    tally->stack++;
    locations_of_stack(locations, sum->stack, query->kind == TOP_CALLERS ? sum->mark : MARK_NONE,
                       &tally->path);
    if (query->kind != TOP_FUNCTIONS)
        return count_neighbours(tally, sum->amount);
    vector_for_each (location, &tally->path)
        count_location(tally, *location, sum->amount, location == tally->path.items);
    return true;
}

static struct report_keys keys_of(const char *names)
{
    struct report_keys keys = {0};
    error_destroy(report_keys_parse(names, &keys));
    return keys;
}

static uint32_t *group_threads(const struct profile *profile, const struct top_query *query)
{
    bool by_thread = query->kind == TOP_THREADS || query->thread;
    if (!by_thread && query->kind != TOP_PROCESSES && !query->process)
        return NULL;
    struct report_keys keys = keys_of(by_thread ? "process,thread" : "process");
    return report_keys_group_threads(&keys, profile);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct tally *tally = context;
    const struct top_row *a = left, *b = right;
    int by_self = amount_compare(a->self, b->self), by_total = amount_compare(a->total, b->total);
    bool total_first = tally->query->by_total || tally->query->kind != TOP_FUNCTIONS;
    int order = total_first ? by_total ?: by_self : by_self ?: by_total;
    if (order || lists_tasks(tally->query->kind))
        return order ?: COMPARE(a->item, b->item);
    return locations_compare(tally->table->locations, a->item, b->item);
}

static bool is_listed(const struct tally *tally, uint32_t item)
{
    struct top_subject subject = subject_of(tally->table->locations, tally->query->kind, item);
    const char *search = tally->query->search;
    return tally->by_item[item].total.samples &&
           (!search || strcasestr(subject.name, search) ||
            strcasestr(profile_base_name(subject.file), search));
}

void top_table_init(struct top_table *table, const struct locations *locations,
                    const struct top_query *query)
{
    *table = (struct top_table){.locations = locations, .kind = query->kind};
    size_t items =
        lists_tasks(query->kind) ? locations->profile->threads.count : locations->all.count;
    AUTO_FREE struct top_row *by_item = must_calloc(items, sizeof(*by_item));
    AUTO_FREE size_t *counted_in = must_calloc(items, sizeof(*counted_in));
    AUTO_FREE uint32_t *groups = group_threads(locations->profile, query);
    struct tally tally = {table, query, by_item, counted_in, 0, {0}};
    AUTO_VECTOR stack_sums sums = tally_stacks(
        locations->profile, &(struct selection){.event = query->event, .groups = groups});
    vector_for_each (sum, &sums) {
        amount_add(&table->whole, sum->amount);
        table->cut += sum->mark == MARK_TRUNCATED ? sum->amount.samples : 0;
        table->joined += sum->mark == MARK_JOINED ? sum->amount.samples : 0;
        if (count_stack(&tally, sum))
            amount_add(&table->scope, sum->amount);
    }
    vector_deinit(&tally.path);
    for (uint32_t item = 0; item < items; item++) {
        if (is_listed(&tally, item))
            vector_push(&table->rows, by_item[item])->item = item;
    }
    if (table->rows.count)
        qsort_r(table->rows.items, table->rows.count, sizeof(*by_item), compare_rows, &tally);
}

void top_table_deinit(struct top_table *table)
{
    vector_deinit(&table->rows);
}

struct top_subject top_table_subject(const struct top_table *table, size_t row)
{
    struct top_subject subject =
        subject_of(table->locations, table->kind, table->rows.items[row].item);
    subject.name = must_strdup(subject.name);
    subject.file = must_strdup(subject.file);
    return subject;
}

bool top_table_row_is(const struct top_table *table, size_t row, const struct top_subject *subject)
{
    return is_subject(table->locations, table->kind, table->rows.items[row].item, subject);
}

static struct report_subject cell_subject(const struct top_table *table, const struct top_row *row)
{
    const struct locations *locations = table->locations;
    if (lists_tasks(table->kind))
        return (struct report_subject){.thread = &locations->profile->threads.items[row->item]};
    const struct location *location = &locations->all.items[row->item];
    return (struct report_subject){.location = location,
                                   .file = location_file(locations, location)};
}

static void add_amounts(const struct top_table *table, const struct top_row *row, bool narrow,
                        struct grid *grid)
{
    bool in_chain = table->kind == TOP_CALLERS || table->kind == TOP_CALLEES;
    if (in_chain)
        grid_add_percent(grid, percent_of(row->total.weight, table->scope.weight), true);
    if (!in_chain || !narrow)
        grid_add_percent(grid, percent_of(row->self.weight, table->whole.weight), !in_chain);
    if (!lists_tasks(table->kind))
        grid_add_percent(grid, percent_of(row->total.weight, table->whole.weight), false);
    if (!narrow)
        grid_add(grid, STYLE_PLAIN, "%s",
                 text_count((in_chain ? row->total : row->self).samples).text);
}

/* The titles are padded, so that columns keep their places from one table to the next. */
static void add_amount_columns(enum top_kind kind, bool narrow, struct grid *grid)
{
    bool in_chain = kind == TOP_CALLERS || kind == TOP_CALLEES;
    if (in_chain)
        grid_add_column(grid, "  Share", true);
    if (!in_chain || !narrow)
        grid_add_column(grid, "   Self", true);
    if (!lists_tasks(kind))
        grid_add_column(grid, "  Total", true);
    if (!narrow)
        grid_add_column(grid, "Samples", true);
}

void top_table_fill(const struct top_table *table, size_t first, size_t count, size_t width,
                    struct grid *grid)
{
    static const char *const titles[] = {"Function", "Caller", "Callee", "Process", "Thread"};
    bool narrow = width && width < NARROW;
    struct report_keys keys = table->kind == TOP_PROCESSES ? keys_of("process")
                              : table->kind == TOP_THREADS ? keys_of("process,thread")
                                                           : report_keys_default();
    if (narrow)
        keys = (struct report_keys){{keys.items[keys.count - 1]}, .count = 1};
    add_amount_columns(table->kind, narrow, grid);
    if (keys.count > 1) {
        grid_add_column(grid, keys.items[0]->title, false);
        struct grid_column *column = &grid->columns.items[grid->columns.count - 1];
        column->width = MAX(column->width, MIN(USUAL_FILE_WIDTH, width / 6));
    }
    grid_add_column(grid, titles[table->kind], false);

    for (size_t i = first; i < table->rows.count && i - first < count; i++) {
        add_amounts(table, &table->rows.items[i], narrow, grid);
        struct report_subject subject = cell_subject(table, &table->rows.items[i]);
        for (size_t key = 0; key < keys.count; key++)
            keys.items[key]->add_cell(grid, &subject);
    }
}

void top_table_put_json(const struct top_table *table, const struct profile_event *event,
                        size_t count, struct json events)
{
    struct json object = event_put_json(json_put_object(events, NULL), event, table->whole);
    json_put_uint(object, "cut", table->cut);
    json_put_uint(object, "joined", table->joined);
    struct json rows = json_put_array(object, "rows");
    struct report_keys keys = report_keys_default();
    for (size_t i = 0; i < table->rows.count && i < count; i++) {
        const struct top_row *sums = &table->rows.items[i];
        struct json row = json_put_object(rows, NULL);
        struct report_subject subject = cell_subject(table, sums);
        for (size_t key = 0; key < keys.count; key++)
            keys.items[key]->put_json(row, &subject);
        amount_put_json(row, "self", sums->self, table->whole);
        amount_put_json(row, "total", sums->total, table->whole);
    }
}
