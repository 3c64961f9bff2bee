/*
 * The Firefox Profiler's processed format, in version 49, which the profiler upgrades as it loads.
 * Each thread has its own tables, and a table is an object of columns.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "host/analysis/numbering.h"
#include "host/export/sample_paths.h"
#include "host/export/tracks.h"
#include "host/output/markup.h"

enum { FORMAT_VERSION = 49, GECKO_VERSION = 29, RESOURCE_LIBRARY = 1, PHASE_INSTANT = 0 };
enum { NONE = -1 };

struct firefox {
    const struct profile *profile;
    const struct export_options *options;
    struct sample_paths paths;
    uint64_t start, interval;
    FILE *out;
};

/* Distinct values, numbered in the order of their first use. */
struct row_set {
    struct table numbers;
    VECTOR(uint32_t) values;
};

struct thread_tables {
    struct string_pool strings;
    struct row_set stacks, frames, functions,
        resources; /* of nodes, locations, locations and files */
    struct table function_keys;
};

static void row_set_deinit(struct row_set *rows)
{
    table_deinit(&rows->numbers);
    vector_deinit(&rows->values);
}

static void thread_tables_deinit(struct thread_tables *tables)
{
    string_pool_deinit(&tables->strings);
    row_set_deinit(&tables->stacks);
    row_set_deinit(&tables->frames);
    row_set_deinit(&tables->functions);
    row_set_deinit(&tables->resources);
    table_deinit(&tables->function_keys);
}

/* A new key gets a row that holds `value`. */
static uint32_t row_of(struct row_set *rows, uint64_t key, uint32_t value)
{
    uint32_t row = number_of(&rows->numbers, key);
    if (row == rows->values.count)
        vector_push(&rows->values, value);
    return row;
}

/* A stack's prefix has to come before it. */
static uint32_t stack_of(struct firefox *firefox, struct thread_tables *tables,
                         const struct profile_sample *sample)
{
    uint32_t leaf = sample_paths_place(&firefox->paths, PATH_ROOT, sample);
    AUTO_VECTOR location_path missing = {0};
    for (uint32_t node = leaf; node != PATH_ROOT && !table_get(&tables->stacks.numbers, node);
         node = firefox->paths.tree.nodes.items[node].parent)
        vector_push(&missing, node);
    while (missing.count--)
        row_of(&tables->stacks, missing.items[missing.count], missing.items[missing.count]);
    return row_of(&tables->stacks, leaf, leaf);
}

static const struct location *location_at(const struct firefox *firefox, uint32_t index)
{
    return &firefox->paths.locations.all.items[index];
}

/* A frame's line is taken to be in its function's source, so each source makes a function. */
static uint32_t function_of(const struct firefox *firefox, struct thread_tables *tables,
                            uint32_t index)
{
    const struct location *location = location_at(firefox, index);
    uint64_t names = number_of_pair(&tables->function_keys,
                                    string_pool_intern(&tables->strings, location->function),
                                    string_pool_intern(&tables->strings, location->source));
    return row_of(&tables->functions, names << 32 | location->file, index);
}

static void write_index(FILE *out, int64_t index)
{
    if (index == NONE)
        fputs("null", out);
    else
        json_write_uint(out, index);
}

static void write_milliseconds(FILE *out, uint64_t nanoseconds)
{
    fprintf(out, "%" PRIu64 ".%06" PRIu64, nanoseconds / 1000000, nanoseconds % 1000000);
}

/* Writes ,"KEY":[...] by running `statement` for each `i` below `count`. */
#define COLUMN(out, key, count, statement)                                                         \
    do {                                                                                           \
        fputs(",\"" key "\":[", out);                                                              \
        for (size_t i = 0; i < (count); i++) {                                                     \
            if (i)                                                                                 \
                putc_unlocked(',', out);                                                           \
            statement;                                                                             \
        }                                                                                          \
        putc(']', out);                                                                            \
    } while (0)

static void write_constant(FILE *out, const char *key, size_t count, const char *value)
{
    fprintf(out, ",\"%s\":[", key);
    for (size_t i = 0; i < count; i++) {
        if (i)
            putc_unlocked(',', out);
        fputs_unlocked(value, out);
    }
    putc(']', out);
}

/* Also closes the previous table. */
static size_t open_table(FILE *out, const char *name, size_t length)
{
    fprintf(out, "},\n\"%s\":{\"length\":%zu", name, length);
    return length;
}

static void write_samples(struct firefox *firefox, struct thread_tables *tables,
                          const struct track *track)
{
    FILE *out = firefox->out;
    size_t count = open_table(out, "samples", track->count);
    COLUMN(out, "stack", count,
           write_index(out, stack_of(firefox, tables, track_sample(track, i))));
    COLUMN(out, "time", count,
           write_milliseconds(out, time_since(firefox->start, track_sample(track, i)->time)));
    const struct profile_event *event = export_event(firefox->profile, firefox->options);
    /* The activity graph is scaled by this, which would make waits invisible. */
    if (event->is_time && !event->has_waits)
        COLUMN(out, "threadCPUDelta", count,
               fprintf(out, "%" PRIu64, track_sample(track, i)->period));
    bool by_period = firefox->options->by_period, is_time = by_period && event->is_time;
    fprintf(out, ",\"weightType\":\"%s\"", is_time ? "tracing-ms" : "samples");
    if (is_time)
        COLUMN(out, "weight", count, write_milliseconds(out, track_sample(track, i)->period));
    else if (by_period)
        COLUMN(out, "weight", count, fprintf(out, "%" PRIu64, track_sample(track, i)->period));
    else
        fputs(",\"weight\":null", out);
}

static void write_stacks(const struct firefox *firefox, struct thread_tables *tables)
{
    FILE *out = firefox->out;
    const struct path_node *nodes = firefox->paths.tree.nodes.items;
    const uint32_t *rows = tables->stacks.values.items;
    size_t count = open_table(out, "stackTable", tables->stacks.values.count);
    COLUMN(
        out, "prefix", count,
        write_index(out, (int64_t)table_get(&tables->stacks.numbers, nodes[rows[i]].parent) - 1));
    COLUMN(out, "frame", count,
           write_index(out, row_of(&tables->frames, nodes[rows[i]].label, nodes[rows[i]].label)));
    COLUMN(out, "category", count,
           write_index(out, sample_paths_kind(&firefox->paths, nodes[rows[i]].label)));
    write_constant(out, "subcategory", count, "0");
}

static void write_frames(const struct firefox *firefox, struct thread_tables *tables)
{
    FILE *out = firefox->out;
    const uint32_t *locations = tables->frames.values.items;
    size_t count = open_table(out, "frameTable", tables->frames.values.count);
    COLUMN(out, "func", count, write_index(out, function_of(firefox, tables, locations[i])));
    COLUMN(out, "line", count,
           write_index(out, (int64_t)location_at(firefox, locations[i])->line ?: NONE));
    COLUMN(out, "category", count,
           write_index(out, sample_paths_kind(&firefox->paths, locations[i])));
    write_constant(out, "subcategory", count, "0");
    write_constant(out, "address", count, "-1");
    write_constant(out, "inlineDepth", count, "0");
    write_constant(out, "innerWindowID", count, "0");
    write_constant(out, "nativeSymbol", count, "null");
    write_constant(out, "implementation", count, "null");
    write_constant(out, "column", count, "null");
}

static void write_string(FILE *out, struct thread_tables *tables, const char *text)
{
    write_index(out, string_pool_intern(&tables->strings, text));
}

static int64_t resource_of(struct thread_tables *tables, const struct location *location)
{
    return location->file == PROFILE_UNKNOWN_FILE
               ? (int64_t)NONE
               : row_of(&tables->resources, location->file, location->file);
}

static void write_functions(const struct firefox *firefox, struct thread_tables *tables)
{
    FILE *out = firefox->out;
    const uint32_t *locations = tables->functions.values.items;
    size_t count = open_table(out, "funcTable", tables->functions.values.count);
    COLUMN(out, "name", count,
           write_string(out, tables, location_at(firefox, locations[i])->function));
    COLUMN(out, "fileName", count,
           write_index(out, (int64_t)string_pool_intern(&tables->strings,
                                                        location_at(firefox, locations[i])->source)
                                ?: NONE));
    COLUMN(out, "resource", count,
           fprintf(out, "%" PRId64, resource_of(tables, location_at(firefox, locations[i]))));
    write_constant(out, "isJS", count, "false");
    write_constant(out, "relevantForJS", count, "false");
    write_constant(out, "lineNumber", count, "null");
    write_constant(out, "columnNumber", count, "null");
}

/* The libraries are the profile's files, without the unknown one. */
static void write_resources(const struct firefox *firefox, struct thread_tables *tables)
{
    FILE *out = firefox->out;
    const uint32_t *files = tables->resources.values.items;
    size_t count = open_table(out, "resourceTable", tables->resources.values.count);
    COLUMN(out, "lib", count, write_index(out, files[i] - 1));
    COLUMN(
        out, "name", count,
        write_string(out, tables, profile_base_name(firefox->profile->files.items[files[i]].path)));
    COLUMN(out, "type", count, write_index(out, RESOURCE_LIBRARY));
    write_constant(out, "host", count, "null");
}

static void write_markers(const struct firefox *firefox, struct thread_tables *tables, bool wanted)
{
    FILE *out = firefox->out;
    const struct profile_marker *markers = firefox->profile->recording.markers.items;
    size_t count =
        open_table(out, "markers", wanted ? firefox->profile->recording.markers.count : 0);
    COLUMN(out, "name", count, write_string(out, tables, markers[i].name));
    COLUMN(out, "startTime", count,
           write_milliseconds(out, time_since(firefox->start, markers[i].time)));
    COLUMN(out, "phase", count, write_index(out, PHASE_INSTANT));
    COLUMN(out, "category", count, write_index(out, LOCATION_OTHER));
    write_constant(out, "endTime", count, "null");
    write_constant(out, "data", count, "null");
}

static void write_thread(struct firefox *firefox, const struct track *track, bool with_markers)
{
    FILE *out = firefox->out;
    AUTO(thread_tables_deinit) struct thread_tables tables = {0};
    fputs("{\"name\":", out);
    json_write_string(out, track->thread.name);
    fputs(",\"processName\":", out);
    json_write_string(out, track->thread.process);
    fprintf(out,
            ",\"pid\":\"%d\",\"tid\":%d,\"isMainThread\":%s,\"processType\":\"default\","
            "\"processStartupTime\":0,\"processShutdownTime\":null,\"registerTime\":0,"
            "\"unregisterTime\":null,\"pausedRanges\":[],\n\"nativeSymbols\":{\"length\":0,"
            "\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[]",
            (int32_t)track->thread.pid, (int32_t)track->thread.tid,
            track->thread.pid == track->thread.tid ? "true" : "false");
    /* Each table adds the rows that it needs to the next. */
    write_samples(firefox, &tables, track);
    write_stacks(firefox, &tables);
    write_frames(firefox, &tables);
    write_functions(firefox, &tables);
    write_resources(firefox, &tables);
    write_markers(firefox, &tables, with_markers);
    putc('}', out);
    COLUMN(out, "stringArray", 1 + tables.strings.strings.count,
           json_write_string(out, string_pool_get(&tables.strings, i)));
    fputs("}\n", out);
}

static void write_library(const struct profile_file *file, FILE *out)
{
    AUTO_FREE char *name = json_quote(profile_base_name(file->path)),
                   *path = json_quote(file->path);
    fprintf(out,
            "{\"name\":%s,\"debugName\":%s,\"path\":%s,\"debugPath\":%s,\"arch\":null,"
            "\"breakpadId\":\"\",\"codeId\":",
            name, name, path, path);
    if (file->identity.kind == IDENTITY_BUILD_ID)
        fprintf(out, "\"%s\"}\n", identity_format(&file->identity).text);
    else
        fputs("null}\n", out);
}

/* The profiler shows nothing after this time. */
static uint64_t end_of(const struct firefox *firefox)
{
    uint64_t end = profile_duration(firefox->profile);
    end = MAX(end, time_since(firefox->start, profile_last_time(firefox->profile)));
    vector_for_each (marker, &firefox->profile->recording.markers)
        end = MAX(end, time_since(firefox->start, marker->time));
    return end + firefox->interval;
}

static void write_meta(const struct firefox *firefox)
{
    static const char *const colors[LOCATION_KINDS] = {
        [LOCATION_USER] = "yellow",   [LOCATION_KERNEL] = "orange", [LOCATION_JIT] = "green",
        [LOCATION_INLINED] = "brown", [LOCATION_WAIT] = "blue",     [LOCATION_OTHER] = "grey"};
    FILE *out = firefox->out;
    fprintf(out,
            "{\"meta\":{\"preprocessedProfileVersion\":%d,\"version\":%d,\"processType\":0,"
            "\"stackwalk\":1,\"symbolicated\":true,\"symbolicationNotSupported\":true,"
            "\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true,"
            "\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"},"
            "\"markerSchema\":[],\"importedFrom\":\"farstack\",\"product\":",
            FORMAT_VERSION, GECKO_VERSION);
    AUTO_FREE char *title = export_title(firefox->profile);
    json_write_string(out, title);
    fputs(",\"interval\":", out);
    write_milliseconds(out, firefox->interval);
    fputs(",\"profilingStartTime\":0,\"profilingEndTime\":", out);
    write_milliseconds(out, end_of(firefox));
    fputs(",\"startTime\":", out);
    write_milliseconds(out, firefox->profile->recording.start_wall_time);
    COLUMN(out, "categories", LOCATION_KINDS,
           fprintf(out, "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
                   location_kind_name(i), colors[i]));
    fputs("}\n", out);
}

struct error *export_firefox(const struct profile *profile, const struct export_options *options,
                             FILE *out)
{
    AUTO(tracks_deinit) struct tracks tracks;
    tracks_init(&tracks, profile, options->event);
    struct firefox firefox = {.profile = profile,
                              .options = options,
                              .start = profile_start_time(profile),
                              .interval = tracks_interval(&tracks, profile),
                              .out = out};
    /* The profiler refuses a file that has no thread. */
    if (!tracks.all.count)
        vector_push(&tracks.all, (struct track){.thread = {.process = "This profile is empty",
                                                           .name = "empty"}});
    sample_paths_init(&firefox.paths, profile, options, GRAIN_LINE);
    write_meta(&firefox);
    COLUMN(out, "libs", profile->files.count - 1, write_library(&profile->files.items[i + 1], out));
    COLUMN(out, "threads", tracks.all.count, write_thread(&firefox, &tracks.all.items[i], i == 0));
    fputs("}\n", out);
    sample_paths_deinit(&firefox.paths);
    return NULL;
}
