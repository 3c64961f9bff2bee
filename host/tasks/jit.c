#include "host/tasks/jit.h"

#include <ctype.h>

#include "host/base/string_pool.h"
#include "host/objects/symbol_walk.h"
#include "host/tasks/code_timeline.h"
#include "shared/wire/jit_fact.h"

/* How many forks back inherited code is looked for. */
enum { MAX_GENERATIONS = 64 };

struct process {
    uint32_t pid;
    uint64_t forked_at, ended_at;
    struct process *parent;
    struct process *earlier; /* of the same pid */
    struct code_timeline timelines[JIT_SOURCE_COUNT];
    struct table entry_by_index; /* jitdump's code_index */
    struct table images;         /* id -> its first entry; the others follow it */
    char *trouble;               /* until it has been reported */
};

struct line {
    uint64_t offset;
    uint32_t line, file;
    uint32_t order;
};

struct entry {
    uint64_t start;
    uint32_t name, span;
    uint32_t first_line, line_count;
    struct object *object;
    uint32_t siblings; /* in an image's first entry: how many it has */
};

struct jit {
    struct object_store *store;
    struct warning_sink warnings;
    struct string_pool strings;
    struct table process_by_id, latest_by_pid;
    VECTOR(struct entry) entries; /* by number */
    VECTOR(struct line) lines;
    struct jit_image arriving;
};

struct jit *jit_create(struct object_store *store, const struct warning_sink *warnings)
{
    struct jit *jit = must_calloc(1, sizeof(*jit));
    jit->store = store;
    jit->warnings = *warnings;
    vector_push(&jit->entries, (struct entry){0});
    return jit;
}

void jit_destroy(struct jit *jit)
{
    if (!jit)
        return;
    table_for_each (slot, &jit->process_by_id) {
        struct process *process = table_entry_pointer(slot);
        for (size_t i = 0; i < JIT_SOURCE_COUNT; i++)
            code_timeline_deinit(&process->timelines[i]);
        table_deinit(&process->entry_by_index);
        table_deinit(&process->images);
        free(process->trouble);
        free(process);
    }
    table_deinit(&jit->process_by_id);
    table_deinit(&jit->latest_by_pid);
    vector_deinit(&jit->entries);
    vector_deinit(&jit->lines);
    buffer_deinit(&jit->arriving.bytes);
    string_pool_deinit(&jit->strings);
    free(jit);
}

static void add_process(struct jit *jit, const struct jit_process_fact *fact)
{
    struct process *process = must_malloc(sizeof(*process));
    *process = (struct process){.pid = fact->pid,
                                .forked_at = fact->forked_at,
                                .ended_at = UINT64_MAX,
                                .parent = table_get_pointer(&jit->process_by_id, fact->parent),
                                .earlier = table_get_pointer(&jit->latest_by_pid, fact->pid)};
    table_put_pointer(&jit->process_by_id, fact->process, process);
    table_put_pointer(&jit->latest_by_pid, fact->pid, process);
}

static uint32_t add_entry(struct jit *jit, struct code_timeline *timeline, struct entry entry,
                          struct code_span span)
{
    span.start = entry.start;
    span.value = jit->entries.count;
    span.label = entry.name ?: UINT32_MAX - span.value;
    entry.span = code_timeline_add(timeline, span);
    vector_push(&jit->entries, entry);
    return span.value;
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    return COMPARE(a->offset, b->offset) ?: COMPARE(a->order, b->order);
}

static void add_lines(struct jit *jit, struct entry *entry, struct cursor lines)
{
    entry->first_line = jit->lines.count;
    for (struct jit_line line; jit_line_next(&lines, &line); entry->line_count++) {
        vector_push(&jit->lines,
                    (struct line){line.offset, line.line,
                                  string_pool_intern(&jit->strings, line.file), entry->line_count});
    }
    if (entry->line_count)
        qsort(jit->lines.items + entry->first_line, entry->line_count, sizeof(struct line),
              compare_lines);
}

static void add_function(struct jit *jit, struct process *process, enum jit_source source,
                         const struct jit_function *function)
{
    struct code_timeline *timeline = &process->timelines[source];
    bool indexed = source == JIT_SOURCE_JITDUMP;
    struct entry entry = {0};
    if (function->moved) {
        uint32_t earlier = indexed ? table_get(&process->entry_by_index, function->index) : 0;
        entry = jit->entries.items[earlier];
        if (earlier)
            code_timeline_end(timeline, entry.span, function->came);
    } else {
        entry.name = string_pool_intern(&jit->strings, function->name);
        add_lines(jit, &entry, function->lines);
    }
    entry.start = function->address;
    /* Without a time of its own, it is known only when it left the writer's buffer. */
    struct code_span span = {.size = function->size,
                             .came = function->came,
                             .late = function->came.after != function->came.by};
    uint32_t number = add_entry(jit, timeline, entry, span);
    if (indexed)
        table_put(&process->entry_by_index, function->index, number);
}

struct image_reader {
    struct jit *jit;
    struct code_timeline *timeline;
    struct object *object;
    struct time_window came;
};

static void add_image_range(const struct image_reader *reader, uint64_t start, uint64_t size,
                            const char *name)
{
    struct entry entry = {.start = start,
                          .name = string_pool_intern(&reader->jit->strings, name),
                          .object = reader->object};
    add_entry(reader->jit, reader->timeline, entry,
              (struct code_span){.size = size, .came = reader->came, .polled = true});
}

static void add_symbols(const struct image_reader *reader, Elf *file)
{
    uint64_t start, thumb_bit = object_arch(reader->object) == ARCH_ARM;
    for (struct symbol_walk walk = symbols_of_file(file, false); symbol_walk_next(&walk);) {
        if (GELF_ST_TYPE(walk.symbol.st_info) == STT_FUNC && walk.symbol.st_size &&
            object_symbol_address(file, &walk.symbol, &start))
            add_image_range(reader, start & ~thumb_bit, walk.symbol.st_size,
                            *walk.name ? walk.name : NULL);
    }
}

/*
 * An image is linked at the addresses where its code runs. Its functions, not its sections, say
 * what it covers: Android packs methods from all over the code cache into one image.
 */
static void add_image(struct jit *jit, struct process *process, const struct jit_image *image)
{
    struct image_reader reader = {
        jit, &process->timelines[JIT_SOURCE_GDB],
        object_store_add_lone_image(jit->store, "[jit]", image->bytes.bytes, image->bytes.size),
        image->window};
    if (!reader.object)
        return;
    size_t first = jit->entries.count, count;
    Elf *const *files = object_symbol_files(reader.object, &count);
    for (size_t i = 0; i < count; i++)
        add_symbols(&reader, files[i]);
    if (jit->entries.count > first) {
        jit->entries.items[first].siblings = jit->entries.count - first;
        table_put(&process->images, image->id, first);
    }
}

static void end_image(struct jit *jit, struct process *process, const struct jit_image *image)
{
    const struct entry *first = &jit->entries.items[table_get(&process->images, image->id)];
    for (uint32_t i = 0; i < first->siblings; i++)
        code_timeline_end(&process->timelines[JIT_SOURCE_GDB], first[i].span, image->window);
}

static void add_process_fact(struct jit *jit, struct process *process, const struct message *fact)
{
    AUTO_BUFFER struct buffer functions = {0};
    enum jit_source source;
    struct jit_image gone;
    uint64_t time;
    if (jit_functions_fact_read(fact, &source, &functions)) {
        struct cursor next = cursor_over(functions.bytes, functions.size);
        for (struct jit_function function; jit_function_next(&next, &function);)
            add_function(jit, process, source, &function);
    } else if (jit_image_fact_read(fact, &jit->arriving)) {
        add_image(jit, process, &jit->arriving);
    } else if (jit_image_gone_fact_read(fact, &gone)) {
        end_image(jit, process, &gone);
    } else if (jit_end_fact_read(fact, &time)) {
        process->ended_at = time;
    } else if (!process->trouble) {
        jit_trouble_fact_read(fact, &process->trouble);
    }
}

void jit_add_fact(struct jit *jit, const struct message *fact)
{
    struct process *process = table_get_pointer(&jit->process_by_id, jit_fact_process(fact));
    struct jit_process_fact started;
    if (process)
        add_process_fact(jit, process, fact);
    else if (jit_process_fact_read(fact, &started))
        add_process(jit, &started);
}

static struct process *process_at(const struct jit *jit, uint32_t pid, uint64_t time)
{
    struct process *process = table_get_pointer(&jit->latest_by_pid, pid);
    while (process && process->earlier && time <= process->earlier->ended_at)
        process = process->earlier;
    return process && time >= process->forked_at && time <= process->ended_at ? process : NULL;
}

static struct code_match find_own(const struct process *process, uint64_t address, uint64_t time)
{
    struct code_match result = {0};
    for (size_t i = 0; i < JIT_SOURCE_COUNT && !result.value; i++) {
        struct code_match match = code_timeline_find(&process->timelines[i], address, time);
        result = (struct code_match){match.value, result.in_doubt || match.in_doubt};
    }
    return result;
}

static void report_trouble(struct jit *jit, struct process *process)
{
    AUTO_FREE char *text = TAKE(process->trouble);
    for (char *at = text; *at; at++)
        *at = iscntrl((unsigned char)*at) ? '?' : *at;
    warning_emit(&jit->warnings, "generated code of process %u lacks names: %s", process->pid,
                 text);
}

uint32_t jit_locate(struct jit *jit, uint32_t pid, uint64_t address, uint64_t time)
{
    struct process *asked = process_at(jit, pid, time);
    const struct process *process = asked;
    for (unsigned generation = 0; process && generation < MAX_GENERATIONS; generation++) {
        struct code_match match = find_own(process, address, time);
        if (match.value || match.in_doubt)
            return match.value;
        time = process->forked_at;
        process = process->parent;
    }
    if (asked && asked->trouble)
        report_trouble(jit, asked);
    return JIT_ENTRY_NONE;
}

struct object *jit_object(const struct jit *jit, uint32_t entry)
{
    return jit->entries.items[entry].object;
}

struct jit_place jit_place(const struct jit *jit, uint32_t number, uint64_t address)
{
    const struct entry *entry = &jit->entries.items[number];
    struct jit_place place = {.start = entry->start};
    if (entry->name)
        place.function = string_pool_get(&jit->strings, entry->name);
    if (!entry->line_count)
        return place;
    struct {
        const struct line *items;
        size_t count;
    } lines = {jit->lines.items + entry->first_line, entry->line_count};
    size_t after = vector_upper_bound(&lines, offset, address - entry->start);
    if (after && lines.items[after - 1].file) {
        place.file = string_pool_get(&jit->strings, lines.items[after - 1].file);
        place.line = lines.items[after - 1].line;
    }
    return place;
}
