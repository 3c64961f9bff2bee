#include "host/import/perf_header.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "shared/base/affix.h"

enum { MAX_EVENTS = 4096, MAX_SECTION_SIZE = 256 << 20, MAX_IDS = 1 << 22 };

struct section {
    uint64_t offset, size;
};

struct file_header {
    char magic[8];
    uint64_t size, attr_size;
    struct section attrs, data, event_types;
    uint8_t features[FEATURE_COUNT / 8];
};

void perf_header_deinit(struct perf_header *header)
{
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        buffer_deinit(&header->features[i]);
    vector_deinit(&header->events);
    table_deinit(&header->event_by_id);
    string_pool_deinit(&header->strings);
}

const char *perf_header_string(struct cursor *cursor)
{
    struct cursor bytes = cursor_slice(cursor, cursor_u32(cursor));
    return cursor_string(&bytes);
}

const char *perf_header_text(const struct perf_header *header, enum feature id)
{
    struct cursor feature = perf_header_feature(header, id);
    return perf_header_string(&feature);
}

const char *perf_header_meta(const struct perf_header *header, const char *key)
{
    for (struct cursor meta = perf_header_feature(header, FEATURE_SIMPLEPERF_META);
         cursor_left(&meta);) {
        const char *found = cursor_string(&meta), *value = cursor_string(&meta);
        if (!strcmp(found, key))
            return value;
    }
    return "";
}

struct recorded_event *perf_header_event(const struct perf_header *header, uint64_t id)
{
    size_t number = table_get(&header->event_by_id, id);
    return number ? &header->events.items[number - 1] : NULL;
}

static void add_id(struct perf_header *header, uint64_t id, uint64_t index)
{
    if (index < header->events.count && header->event_by_id.count < MAX_IDS)
        table_put(&header->event_by_id, id, index + 1);
}

static void add_event(struct perf_header *header, struct cursor attr, struct cursor ids)
{
    if (cursor_left(&attr) < PERF_ATTR_SIZE_VER0 || header->events.count == MAX_EVENTS)
        return;
    struct recorded_event *event = vector_push(&header->events, (struct recorded_event){0});
    cursor_read(&attr, &event->attr, MIN(cursor_left(&attr), sizeof(event->attr)));
    event->layout = perf_layout_of(&event->attr, header->arch);
    event->index = UINT32_MAX;
    while (cursor_left(&ids))
        add_id(header, cursor_u64(&ids), header->events.count - 1);
}

static bool is_inside(const struct file_span *file, struct section section)
{
    return section.offset <= file->size && section.size <= file->size - section.offset;
}

static bool load(const struct file_span *file, struct section section, struct buffer *out)
{
    if (!is_inside(file, section) || section.size > MAX_SECTION_SIZE ||
        !file_span_read(file, section.offset, buffer_reserve(out, section.size), section.size))
        return false;
    out->size = section.size;
    return true;
}

static bool read_events(struct perf_header *header, const struct file_span *file,
                        const struct file_header *fixed)
{
    AUTO_BUFFER struct buffer attrs = {0}, ids = {0};
    if (fixed->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct section) ||
        !load(file, fixed->attrs, &attrs))
        return false;
    struct cursor cursor = cursor_over(attrs.bytes, attrs.size);
    uint64_t id_bytes = 0; /* more than the file has means that the lists overlap */
    while (cursor_left(&cursor) && header->events.count < MAX_EVENTS) {
        struct cursor attr = cursor_slice(&cursor, fixed->attr_size - sizeof(struct section));
        struct section place;
        cursor_read(&cursor, &place, sizeof(place));
        ids.size = 0;
        if (cursor.failed || !load(file, place, &ids) || (id_bytes += ids.size) > file->size)
            return false;
        add_event(header, attr, cursor_over(ids.bytes, ids.size));
    }
    return header->events.count;
}

static bool is_wanted(unsigned id)
{
    return id <= FEATURE_EVENTS || id == FEATURE_FOLDER_FORMAT || id == FEATURE_SIMPLEPERF_FILES ||
           id == FEATURE_SIMPLEPERF_META || id == FEATURE_SIMPLEPERF_FILES2 ||
           id == FEATURE_HIPERF_SYMBOLS || id == FEATURE_HIPERF_STACKS;
}

static void read_features(struct perf_header *header, const struct file_span *file,
                          const struct file_header *fixed)
{
    uint64_t place = fixed->data.offset + fixed->data.size;
    for (unsigned id = 0; id < FEATURE_COUNT; id++) {
        if (!(fixed->features[id / 8] >> id % 8 & 1))
            continue;
        if (id >= FEATURE_SIMPLEPERF_FILES)
            header->tool = id >= FEATURE_HIPERF_SYMBOLS ? TOOL_HIPERF : TOOL_SIMPLEPERF;
        if (header->unfinished)
            continue;
        struct section section;
        if (!file_span_read(file, place, &section, sizeof(section)) || !is_inside(file, section) ||
            (is_wanted(id) && !load(file, section, &header->features[id])))
            header->lost_features = true;
        else if (id == FEATURE_SIMPLEPERF_FIRST_MAPS)
            header->first_maps = (struct file_span){file->fd, section.offset, section.size};
        place += sizeof(section);
    }
}

struct error *perf_header_read(struct perf_header *header, const struct input *input)
{
    struct stat status;
    struct file_span file = {input->fd, 0, fstat(input->fd, &status) ? 0 : status.st_size};
    struct file_header fixed;
    if (!file_span_read(&file, 0, &fixed, sizeof(fixed)) || fixed.size < sizeof(fixed) ||
        !read_events(header, &file, &fixed) || fixed.data.offset > file.size)
        return error_create("cannot read %s: its header is damaged or cut short, so its events "
                            "are not known; record again",
                            input->name);
    header->unfinished = !fixed.data.size;
    header->data = (struct file_span){input->fd, fixed.data.offset,
                                      fixed.data.size ?: RECORD_READER_TO_THE_END};
    read_features(header, &file, &fixed);
    return NULL;
}

static void add_piped_event(struct perf_header *header, struct cursor *body)
{
    struct cursor fields = *body;
    cursor_u32(&fields);
    struct cursor attr = cursor_slice(body, cursor_u32(&fields) ?: PERF_ATTR_SIZE_VER0);
    add_event(header, attr, *body);
}

static void update_event(struct perf_header *header, struct cursor *body)
{
    enum { UPDATE_NAME = 2 };
    uint64_t kind = cursor_u64(body);
    struct recorded_event *event = perf_header_event(header, cursor_u64(body));
    if (event && kind == UPDATE_NAME)
        event->name = string_pool_keep(&header->strings, cursor_string(body));
}

static void set_feature(struct perf_header *header, uint64_t id, struct cursor bytes)
{
    if (id >= FEATURE_COUNT || !is_wanted(id))
        return;
    header->features[id].size = 0;
    buffer_put(&header->features[id], bytes.at, cursor_left(&bytes));
}

bool perf_header_add_record(struct perf_header *header, struct raw_record *record)
{
    struct cursor *body = &record->body;
    if (record->type == RECORD_ATTR) {
        add_piped_event(header, body);
    } else if (record->type == RECORD_EVENT_UPDATE) {
        update_event(header, body);
    } else if (record->type == RECORD_FEATURE) {
        uint64_t id = cursor_u64(body);
        set_feature(header, id, *body);
    } else if (record->type == RECORD_SIMPLEPERF_EVENT_ID) {
        for (uint64_t left = cursor_u64(body); left && cursor_left(body); left--) {
            uint64_t index = cursor_u64(body);
            add_id(header, cursor_u64(body), index);
        }
    } else {
        return false;
    }
    return true;
}

static void name_events(struct perf_header *header)
{
    struct cursor described = perf_header_feature(header, FEATURE_EVENTS);
    uint32_t count = cursor_u32(&described), attr_size = cursor_u32(&described);
    /* simpleperf has a line of NAME,TYPE,CONFIG for each. */
    const char *lines = perf_header_meta(header, "event_type_info");
    for (size_t i = 0; i < header->events.count; i++) {
        cursor_take(&described, attr_size);
        uint64_t ids = cursor_u32(&described);
        const char *name = perf_header_string(&described);
        cursor_take(&described, ids * sizeof(uint64_t));
        uint32_t number =
            i < count ? string_pool_intern(&header->strings, name)
                      : string_pool_intern_length(&header->strings, lines, strcspn(lines, ","));
        lines = strchrnul(lines, '\n');
        lines += *lines != 0;
        if (number)
            header->events.items[i].name = string_pool_get(&header->strings, number);
    }
}

/* If the architecture's name is lost, infer it from the registers that perf requested. */
static enum arch arch_by_registers(const struct perf_header *header)
{
    enum { X86_64_R15 = 23 };
    vector_for_each (event, &header->events) {
        uint64_t mask = event->attr.sample_regs_user;
        if ((mask & arch_table[ARCH_ARM64].perf_mask) == arch_table[ARCH_ARM64].perf_mask)
            return ARCH_ARM64;
        if (mask == arch_table[ARCH_ARM].perf_mask)
            return ARCH_ARM;
        if (mask >> X86_64_R15 == 1)
            return ARCH_X86_64;
    }
    return ARCH_UNKNOWN;
}

struct error *perf_header_settle(struct perf_header *header, const struct input *input)
{
    const char *name = input->name;
    const char *machine = perf_header_text(header, FEATURE_ARCH);
    header->arch = *machine ? arch_of_uname(machine) : arch_by_registers(header);
    if (*machine && !header->arch)
        return error_create("cannot read %s: it was recorded on %.32s, and the supported "
                            "architectures are arm64, arm and x86-64",
                            name, machine);
    if (header->features[FEATURE_FOLDER_FORMAT].size && input->folder < 0)
        return error_create("cannot read %s: it is one part of a `perf record --threads` folder; "
                            "name the folder",
                            name);
    if (!header->events.count)
        return error_create("cannot read %s: it ends before it says what was recorded; look for "
                            "an error from the recorder",
                            name);
    if (header->arch == ARCH_ARM64 && arch_by_registers(header) == ARCH_ARM)
        header->arch = ARCH_ARM;
    name_events(header);
    uint32_t index = 0;
    vector_for_each (event, &header->events) {
        const struct perf_event_attr *attr = &event->attr;
        event->layout.kernel = header->arch;
        event->is_off_cpu = attr->type == PERF_TYPE_SOFTWARE &&
                            attr->config == PERF_COUNT_SW_BPF_OUTPUT && event->name &&
                            has_prefix(event->name, "offcpu-time");
        if (attr->type != PERF_TYPE_SOFTWARE || attr->config != PERF_COUNT_SW_DUMMY)
            event->index = index++;
    }
    return NULL;
}
