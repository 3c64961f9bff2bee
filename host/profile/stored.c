#include "host/profile/stored.h"

#include <inttypes.h>
#include <xxhash.h>

#include "host/profile/columns.h"
#include "shared/base/version.h"

enum { FORMAT_VERSION = 1, FEW = 1 << 16, MANY = 1 << 26, VERY_MANY = 1 << 28 };

/* A file's lookups are stored in one table for all files. */
struct stored_lookup {
    uint32_t file;
    const char *place, *outcome;
};
typedef VECTOR(struct stored_lookup) stored_lookups;

#define BOUNDED(type, field, coding, max)                                                          \
    {                                                                                              \
#field, COLUMN_##coding, offsetof(struct type, field), sizeof(((struct type *)0)->field),  \
            max, 0, 0                                                                              \
    }
#define FIELD(type, field, coding) BOUNDED(type, field, coding, 0)
#define FLAG(type, field) BOUNDED(type, field, UINT, 1)
/* A sample's bit-fields fill its last word, from the lowest bit up. */
#define SAMPLE_BITS(name, shift, bits, max)                                                        \
    {                                                                                              \
        name, COLUMN_UINT, sizeof(struct profile_sample) - 4, 4, max, shift, bits                  \
    }
#define LAYOUT(name, type, max_rows, ...)                                                          \
    static const struct table_layout name##_layout = {                                             \
        #name, sizeof(struct type), max_rows, {__VA_ARGS__}}

LAYOUT(events, profile_event, FEW, FIELD(profile_event, name, STRING),
       FIELD(profile_event, unit, STRING), FLAG(profile_event, is_time),
       FLAG(profile_event, has_waits));
LAYOUT(threads, profile_thread, MANY, FIELD(profile_thread, pid, DELTA),
       FIELD(profile_thread, tid, DELTA), FIELD(profile_thread, process, STRING),
       FIELD(profile_thread, name, STRING));
LAYOUT(files, profile_file, MANY, FIELD(profile_file, path, STRING),
       FIELD(profile_file, identity, IDENTITY),
       BOUNDED(profile_file, kind, UINT, FILE_KIND_COUNT - 1),
       BOUNDED(profile_file, symbols, UINT, SYMBOLS_COUNT - 1), FLAG(profile_file, unverified));
LAYOUT(lookups, stored_lookup, MANY, FIELD(stored_lookup, file, UINT),
       FIELD(stored_lookup, place, STRING), FIELD(stored_lookup, outcome, STRING));
LAYOUT(functions, profile_function, MANY, FIELD(profile_function, name, STRING),
       FIELD(profile_function, source, STRING), FIELD(profile_function, start, DELTA),
       FIELD(profile_function, file, UINT));
LAYOUT(locations, profile_location, VERY_MANY, FIELD(profile_location, function, DELTA),
       FIELD(profile_location, source, STRING), FIELD(profile_location, line, UINT));
LAYOUT(frames, profile_frame, MANY, FIELD(profile_frame, address, DELTA),
       FIELD(profile_frame, runtime_address, DELTA), FIELD(profile_frame, file, UINT),
       FLAG(profile_frame, is_return), BOUNDED(profile_frame, gap, UINT, NAME_GAP_COUNT - 1),
       FIELD(profile_frame, first_location, DELTA),
       BOUNDED(profile_frame, location_count, UINT, PROFILE_MAX_LOCATIONS));
LAYOUT(stacks, profile_stack, VERY_MANY, FIELD(profile_stack, parent, BACK),
       FIELD(profile_stack, frame, UINT));
LAYOUT(samples, profile_sample, VERY_MANY, FIELD(profile_sample, time, DELTA),
       FIELD(profile_sample, period, DELTA), FIELD(profile_sample, stack, UINT),
       FIELD(profile_sample, thread, UINT), BOUNDED(profile_sample, cpu, DELTA, UINT32_MAX),
       FIELD(profile_sample, event, UINT), SAMPLE_BITS("end", 0, 4, STACK_END_COUNT - 1),
       SAMPLE_BITS("repair", 4, 2, REPAIR_COUNT - 1), SAMPLE_BITS("state", 6, 2, STATE_COUNT - 1),
       SAMPLE_BITS("waker", 8, PROFILE_WAKER_BITS, (1 << PROFILE_WAKER_BITS) - 1));
LAYOUT(sched, profile_sched_record, VERY_MANY, FIELD(profile_sched_record, time, DELTA),
       FIELD(profile_sched_record, value, UINT), FIELD(profile_sched_record, tid, UINT),
       FIELD(profile_sched_record, cpu, UINT),
       BOUNDED(profile_sched_record, kind, UINT, SCHED_KIND_COUNT - 1));
LAYOUT(device, profile_pair, FEW, FIELD(profile_pair, key, STRING),
       FIELD(profile_pair, value, STRING));
LAYOUT(labels, profile_pair, FEW, FIELD(profile_pair, key, STRING),
       FIELD(profile_pair, value, STRING));
LAYOUT(losses, profile_loss, FEW, FIELD(profile_loss, kind, STRING),
       FIELD(profile_loss, count, UINT));
LAYOUT(gauges, profile_gauge, FEW, FIELD(profile_gauge, name, STRING),
       FIELD(profile_gauge, unit, STRING), FIELD(profile_gauge, min, DELTA),
       FIELD(profile_gauge, max, DELTA), FIELD(profile_gauge, sum, DELTA),
       FIELD(profile_gauge, count, UINT));
LAYOUT(markers, profile_marker, MANY, FIELD(profile_marker, time, DELTA),
       FIELD(profile_marker, name, STRING));
static const struct table_layout notices_layout = {
    "notices", sizeof(char *), MANY, {{"text", COLUMN_STRING, 0, sizeof(char *), 0, 0, 0}}};

/* Every table, and the vector that holds it. */
#define FOR_EACH_TABLE(action, profile, all_lookups)                                               \
    action(events, &(profile)->events);                                                            \
    action(threads, &(profile)->threads);                                                          \
    action(files, &(profile)->files);                                                              \
    action(lookups, all_lookups);                                                                  \
    action(functions, &(profile)->functions);                                                      \
    action(locations, &(profile)->locations);                                                      \
    action(frames, &(profile)->frames);                                                            \
    action(stacks, &(profile)->stacks);                                                            \
    action(samples, &(profile)->samples);                                                          \
    action(sched, &(profile)->sched);                                                              \
    action(device, &(profile)->recording.device);                                                  \
    action(labels, &(profile)->recording.labels);                                                  \
    action(losses, &(profile)->recording.losses);                                                  \
    action(gauges, &(profile)->recording.gauges);                                                  \
    action(markers, &(profile)->recording.markers);                                                \
    action(notices, &(profile)->recording.notices)

static struct error *bad_reference(const char *what)
{
    return error_create("%s refers to something that is not there", what);
}

static struct error *check_names(const struct profile *profile)
{
    if (!profile->files.count || !profile->functions.count || !profile->locations.count)
        return error_create("it lacks the entries for unknown code");
    vector_for_each (function, &profile->functions) {
        if (function->file >= profile->files.count)
            return bad_reference("a function");
    }
    vector_for_each (location, &profile->locations) {
        if (location->function >= profile->functions.count)
            return bad_reference("a location");
    }
    vector_for_each (frame, &profile->frames) {
        if (frame->file >= profile->files.count || !frame->location_count ||
            (uint64_t)frame->first_location + frame->location_count > profile->locations.count)
            return bad_reference("a frame");
    }
    return NULL;
}

static struct error *check_stacks(const struct profile *profile)
{
    if (!profile->stacks.count || profile->stacks.items[0].parent)
        return error_create("it lacks the empty stack");
    AUTO_FREE uint32_t *depths = must_calloc(profile->stacks.count, sizeof(*depths));
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct profile_stack *node = &profile->stacks.items[i];
        if (node->parent >= i || node->frame >= profile->frames.count)
            return bad_reference("a stack");
        depths[i] = depths[node->parent] + 1;
        if (depths[i] > PROFILE_MAX_DEPTH)
            return error_create("a stack has more than %d frames", PROFILE_MAX_DEPTH);
    }
    return NULL;
}

static struct error *check_references(const struct profile *profile)
{
    TRY(check_names(profile));
    TRY(check_stacks(profile));
    vector_for_each (sample, &profile->samples) {
        if (sample->stack >= profile->stacks.count || sample->thread >= profile->threads.count ||
            sample->event >= profile->events.count || sample->waker > profile->threads.count)
            return bad_reference("a sample");
    }
    return NULL;
}

static const struct {
    const char *key;
    size_t offset;
} numbers[] = {
    {"start_wall_time", offsetof(struct profile_recording, start_wall_time)},
    {"clock_error", offsetof(struct profile_recording, clock_error)},
    {"start_time", offsetof(struct profile_recording, start_time)},
    {"duration", offsetof(struct profile_recording, duration)},
    {"reconnects", offsetof(struct profile_recording, reconnects)},
    {"agent_pid", offsetof(struct profile_recording, agent_pid)},
    {"sample_bytes", offsetof(struct profile_recording, sample_bytes)},
};

static void put_recording(struct message_writer *writer, const struct profile_recording *recording)
{
    message_put_string(writer, "command", recording->command ? recording->command : "");
    if (recording->has_exit_status)
        message_put_uint(writer, "exit_status", recording->exit_status);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        message_put_uint(writer, numbers[i].key,
                         *(const uint64_t *)((const char *)recording + numbers[i].offset));
}

static void get_recording(const msgpack_object *root, struct profile *profile)
{
    struct profile_recording *recording = &profile->recording;
    AUTO_FREE char *command = message_dup_string(root, "command");
    recording->command = profile_string(profile, command);
    recording->has_exit_status = message_get(root, "exit_status");
    recording->exit_status = message_get_uint(root, "exit_status");
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        *(uint64_t *)((char *)recording + numbers[i].offset) =
            message_get_uint(root, numbers[i].key);
}

static struct error *put_tables(struct message_writer *writer, const struct profile *profile,
                                size_t threads)
{
    AUTO_VECTOR stored_lookups lookups = {0};
    for (uint32_t file = 0; file < profile->files.count; file++) {
        vector_for_each (lookup, &profile->files.items[file].lookups)
            vector_push(&lookups, (struct stored_lookup){file, lookup->place, lookup->outcome});
    }
    AUTO(string_pool_deinit) struct string_pool strings = {0};
#define PUT(name, vector)                                                                          \
    TRY(columns_put(writer, &name##_layout, (vector)->items, (vector)->count, &strings, threads))
    FOR_EACH_TABLE(PUT, profile, &lookups);
    return columns_put_strings(writer, &strings);
}

static struct error *get_tables(const msgpack_object *root, struct profile *profile)
{
    AUTO_VECTOR stored_strings strings = {0};
    TRY(columns_get_strings(root, profile, &strings));
    AUTO_VECTOR stored_lookups lookups = {0};
#define GET(name, vector)                                                                          \
    do {                                                                                           \
        void *rows;                                                                                \
        struct error *error =                                                                      \
            columns_get(root, &name##_layout, &strings, &rows, &(vector)->count);                  \
        (vector)->items = rows;                                                                    \
        (vector)->capacity = (vector)->count;                                                      \
        TRY(error);                                                                                \
    } while (0)
    FOR_EACH_TABLE(GET, profile, &lookups);
    vector_for_each (lookup, &lookups) {
        if (lookup->file >= profile->files.count)
            return bad_reference("a lookup");
        profile_add_lookup(profile, lookup->file, lookup->place, lookup->outcome);
    }
    return check_references(profile);
}

struct error *profile_encode(const struct profile *profile, size_t threads, struct buffer *out)
{
    MESSAGE_WRITER(writer, MESSAGE_PROFILE);
    message_put_uint(&writer, "version", FORMAT_VERSION);
    message_put_string(&writer, "release", FARSTACK_VERSION);
    put_recording(&writer, &profile->recording);
    struct error *error = check_references(profile);
    TRY(error_prefix(error ? error : put_tables(&writer, profile, threads),
                     "cannot store the profile"));
    const struct buffer *message = message_finish(&writer);
    buffer_put(out, message->bytes, message->size);
    buffer_put_u64(out, XXH64(message->bytes, message->size, 0));
    return NULL;
}

static struct error *parse_message(const void *bytes, size_t size, struct message *message)
{
    struct cursor cursor = cursor_over(bytes, size);
    const uint8_t *body = cursor_take(&cursor, size - sizeof(uint64_t));
    if (!body || cursor_u64(&cursor) != XXH64(body, size - sizeof(uint64_t), 0))
        return error_create("its checksum is wrong");
    TRY(message_parse(message, body, size - sizeof(uint64_t)));
    return message->type == MESSAGE_PROFILE ? NULL : error_create("it is some other message");
}

struct error *profile_decode(const void *bytes, size_t size, struct profile *out)
{
    *out = (struct profile){0};
    AUTO_MESSAGE struct message message = {0};
    TRY(error_prefix(parse_message(bytes, size, &message), "the stored profile is damaged"));
    uint64_t version = message_get_uint(message.root, "version");
    AUTO_FREE char *release = message_dup_string(message.root, "release");
    if (version > FORMAT_VERSION)
        return version_refusal("the stored profile", "format", version, FORMAT_VERSION, release);
    get_recording(message.root, out);
    struct error *error = get_tables(message.root, out);
    if (error)
        profile_deinit(out);
    return error_prefix(error, "the stored profile is damaged");
}
