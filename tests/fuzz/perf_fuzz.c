/*
 * A perf.data, through to a view of its profile. A byte picks the view and one the form. In the two
 * built forms, each part is an attribute, a feature or a record, and sizes and offsets are sound.
 */
#include "host/import/perf_header.h"
#include "tests/fuzz/capture_file.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/perf_parts.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/views.h"

enum { FORM_FILE, FORM_PIPE, FORM_AS_GIVEN, FORM_COUNT };
enum { HEADER_SIZE = 104, ATTR_SIZE = 128, SECTION_SIZE = 16, MAX_ATTRS = 4 };

struct contents {
    bool piped;
    struct buffer attrs, data;
    uint64_t attr_count;
    struct cursor features[FEATURE_COUNT];
};

static void put_record(struct buffer *out, uint32_t type, uint16_t misc, const void *front,
                       size_t front_size, struct cursor body)
{
    struct perf_event_header header = {type, misc,
                                       sizeof(header) + front_size + cursor_left(&body)};
    buffer_put(out, &header, sizeof(header));
    buffer_put(out, front, front_size);
    buffer_put(out, body.at, cursor_left(&body));
}

/* Event n has the ID n + 1. */
static void add_attr(struct contents *contents, struct cursor part)
{
    uint8_t attr[ATTR_SIZE] = {0};
    cursor_read(&part, attr, cursor_left(&part) < ATTR_SIZE ? cursor_left(&part) : ATTR_SIZE);
    uint64_t id = ++contents->attr_count;
    if (contents->piped)
        put_record(&contents->data, RECORD_ATTR, 0, attr, ATTR_SIZE, cursor_over(&id, sizeof(id)));
    buffer_put(&contents->attrs, attr, ATTR_SIZE);
    buffer_put_u64(&contents->attrs, HEADER_SIZE + (id - 1) * sizeof(id));
    buffer_put_u64(&contents->attrs, sizeof(id));
}

static void add_part(struct contents *contents, struct cursor part)
{
    uint8_t letter = cursor_u8(&part);
    if (letter == PART_ATTR && contents->attr_count < MAX_ATTRS) {
        add_attr(contents, part);
    } else if (letter == PART_FEATURE) {
        uint64_t id = cursor_u8(&part);
        contents->features[id] = part;
        if (contents->piped)
            put_record(&contents->data, RECORD_FEATURE, 0, &id, sizeof(id), part);
    } else if (letter == PART_RECORD) {
        uint16_t type = cursor_u16(&part), misc = cursor_u16(&part);
        put_record(&contents->data, type, misc, NULL, 0, part);
    } else {
        buffer_put(&contents->data, part.at, cursor_left(&part));
    }
}

static void put_file_form(struct buffer *file, const struct contents *contents)
{
    uint64_t attrs = HEADER_SIZE + contents->attr_count * sizeof(uint64_t);
    uint64_t data = attrs + contents->attrs.size, place = data + contents->data.size;
    uint64_t header[] = {HEADER_SIZE, ATTR_SIZE + SECTION_SIZE, attrs, contents->attrs.size,
                         data,        contents->data.size,      0,     0};
    uint8_t present[FEATURE_COUNT / 8] = {0};
    for (unsigned id = 0; id < FEATURE_COUNT; id++) {
        present[id / 8] |= !!contents->features[id].at << id % 8;
        place += contents->features[id].at ? SECTION_SIZE : 0;
    }
    buffer_put(file, header, sizeof(header));
    buffer_put(file, present, sizeof(present));
    for (uint64_t id = 1; id <= contents->attr_count; id++)
        buffer_put_u64(file, id);
    buffer_put(file, contents->attrs.bytes, contents->attrs.size);
    buffer_put(file, contents->data.bytes, contents->data.size);
    AUTO_BUFFER struct buffer sections = {0};
    for (const struct cursor *each = contents->features; each < contents->features + FEATURE_COUNT;
         each++) {
        if (!each->at)
            continue;
        buffer_put_u64(file, place + sections.size);
        buffer_put_u64(file, cursor_left(each));
        buffer_put(&sections, each->at, cursor_left(each));
    }
    buffer_put(file, sections.bytes, sections.size);
}

static void put_file(struct buffer *file, unsigned form, struct cursor parts)
{
    if (form == FORM_AS_GIVEN) {
        buffer_put(file, parts.at, cursor_left(&parts));
        return;
    }
    struct contents contents = {.piped = form == FORM_PIPE};
    while (cursor_left(&parts))
        add_part(&contents, part_next(&parts));
    buffer_put(file, PERF_MAGIC, strlen(PERF_MAGIC));
    if (contents.piped) {
        buffer_put_u64(file, PERF_PIPE_HEADER_SIZE);
        buffer_put(file, contents.data.bytes, contents.data.size);
    } else {
        put_file_form(file, &contents);
    }
    buffer_deinit(&contents.attrs);
    buffer_deinit(&contents.data);
}

static size_t run(struct cursor input)
{
    uint8_t choice = cursor_u8(&input), form = cursor_u8(&input) % FORM_COUNT;
    AUTO_BUFFER struct buffer file = {0};
    put_file(&file, form, input);
    AUTO_FREE char *path = scratch_write("input", cursor_over(file.bytes, file.size));
    AUTO_PROFILE struct profile profile = {0};
    if (!capture_file_load(path, 1, &profile))
        return 0;
    views_store(&profile);
    views_show(&profile, choice);
    return profile.samples.count;
}

static void seed(seed_list *seeds)
{
    for (size_t i = 0; perf_examples[i]; i++) {
        AUTO_BUFFER struct buffer parts = {0};
        perf_examples[i](&parts);
        for (int form = 0; form < (i ? 1 : FORM_COUNT); form++) {
            struct buffer *out = seed_add(seeds);
            buffer_put(out, (uint8_t[]){i + form, form}, 2);
            if (form == FORM_AS_GIVEN)
                put_file(out, FORM_FILE, cursor_over(parts.bytes, parts.size));
            else
                buffer_put(out, parts.bytes, parts.size);
        }
    }
}

FUZZ_TARGET(perf, 4096);
