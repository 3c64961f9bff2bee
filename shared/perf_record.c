#include "shared/perf_record.h"

#include <sys/param.h>

#include "shared/cursor.h"

enum { WORD = sizeof(uint64_t), BRANCH_SIZE = 3 * WORD, MMAP2_BUILD_ID_SIZE = 20 };

static const uint64_t trailer_after_time =
    PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

struct perf_layout perf_layout_of(const struct perf_event_attr *attr, enum arch kernel)
{
    return (struct perf_layout){.kernel = kernel,
                                .sample_type = attr->sample_type,
                                .read_format = attr->read_format,
                                .branch_sample_type = attr->branch_sample_type,
                                .user_registers = attr->sample_regs_user,
                                .sample_id_all = attr->sample_id_all};
}

static size_t size_of_fields(uint64_t present, uint64_t fields)
{
    return WORD * __builtin_popcountll(present & fields);
}

size_t perf_record_time_offset(const struct perf_layout *layout,
                               const struct perf_event_header *header)
{
    if (header->type != PERF_RECORD_SAMPLE)
        return header->size - WORD - size_of_fields(layout->sample_type, trailer_after_time);
    return sizeof(*header) +
           size_of_fields(layout->sample_type,
                          PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID);
}

static uint64_t optional(struct cursor *cursor, uint64_t present)
{
    return present ? cursor_u64(cursor) : 0;
}

static const uint8_t *take_array(struct cursor *cursor, uint64_t count, size_t item_size)
{
    return cursor_take(cursor, count > UINT16_MAX ? UINT64_MAX : count * item_size);
}

static void skip_counts(struct cursor *cursor, uint64_t format)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(cursor) : 1;
    cursor_take(cursor, size_of_fields(format, PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                   PERF_FORMAT_TOTAL_TIME_RUNNING));
    take_array(cursor, count, WORD + size_of_fields(format, PERF_FORMAT_ID | PERF_FORMAT_LOST));
}

/* Kernel entries come first. Markers say which part follows, and 0 and 1 are junk. */
static void read_chain(struct cursor *cursor, bool in_kernel, struct perf_record *out)
{
    struct sample_event *sample = &out->event.sample;
    struct chain *part = in_kernel ? &sample->kernel : &sample->user;
    size_t used = 0;
    for (uint64_t left = cursor_u64(cursor); left && !cursor->failed; left--) {
        uint64_t entry = cursor_u64(cursor);
        if (entry == (uint64_t)PERF_CONTEXT_KERNEL && !sample->user.length) {
            part = &sample->kernel;
        } else if (entry == (uint64_t)PERF_CONTEXT_USER) {
            part = &sample->user;
        } else if (entry >= (uint64_t)PERF_CONTEXT_MAX) {
            part = NULL;
        } else if (part && entry > 1 && used < CHAIN_MAX_LENGTH) {
            if (!part->length++)
                part->addresses = &out->addresses[used];
            out->addresses[used++] = entry;
        }
    }
}

static void read_snapshot(const struct perf_layout *layout, struct cursor *cursor,
                          struct snapshot *snapshot)
{
    uint64_t abi = optional(cursor, layout->sample_type & PERF_SAMPLE_REGS_USER);
    if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
        const uint8_t *values = cursor_take(cursor, size_of_fields(layout->user_registers, ~0ULL));
        if (values)
            snapshot->arch =
                registers_from_perf(layout->kernel, abi == PERF_SAMPLE_REGS_ABI_32,
                                    layout->user_registers, values, &snapshot->registers);
    }
    uint64_t window = optional(cursor, layout->sample_type & PERF_SAMPLE_STACK_USER);
    snapshot->stack = cursor_take(cursor, window);
    uint64_t copied = optional(cursor, window);
    snapshot->stack_size = cursor->failed ? 0 : MIN(copied, window);
    snapshot->end = copied < window ? SNAPSHOT_AT_UNREADABLE : SNAPSHOT_AT_WINDOW;
}

static void read_task(struct cursor *cursor, struct event *event)
{
    event->pid = cursor_u32(cursor);
    event->tid = cursor_u32(cursor);
}

static void read_sample(const struct perf_layout *layout, uint16_t misc, struct cursor *cursor,
                        struct perf_record *out)
{
    uint64_t type = layout->sample_type;
    struct sample_event *sample = &out->event.sample;
    bool in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;

    out->event.type = EVENT_SAMPLE;
    out->id = optional(cursor, type & PERF_SAMPLE_IDENTIFIER);
    uint64_t ip = optional(cursor, type & PERF_SAMPLE_IP);
    if (type & PERF_SAMPLE_TID)
        read_task(cursor, &out->event);
    out->event.time = optional(cursor, type & PERF_SAMPLE_TIME);
    optional(cursor, type & PERF_SAMPLE_ADDR);
    if (type & PERF_SAMPLE_ID)
        out->id = cursor_u64(cursor);
    optional(cursor, type & PERF_SAMPLE_STREAM_ID);
    sample->cpu = (uint32_t)optional(cursor, type & PERF_SAMPLE_CPU);
    sample->period = optional(cursor, type & PERF_SAMPLE_PERIOD);
    if (type & PERF_SAMPLE_READ)
        skip_counts(cursor, layout->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        read_chain(cursor, in_kernel, out);
    if (type & PERF_SAMPLE_RAW)
        cursor_take(cursor, cursor_u32(cursor));
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        uint64_t count = cursor_u64(cursor);
        optional(cursor, layout->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
        take_array(cursor, count, BRANCH_SIZE);
    }
    read_snapshot(layout, cursor, &sample->snapshot);

    struct chain *own = in_kernel ? &sample->kernel : &sample->user;
    if (!own->length && ip) {
        out->addresses[CHAIN_MAX_LENGTH] = ip;
        *own = (struct chain){&out->addresses[CHAIN_MAX_LENGTH], 1};
    }
}

enum map_kind perf_record_map_kind(bool executable, const char *path)
{
    if (!executable)
        return MAP_DATA;
    static const char *const prefixes[] = {"//anon", "[anon",       "[heap]",         "[stack",
                                           "/SYSV",  "/dev/ashmem", "/anon_hugepage", "/dev/zero"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        if (!strncmp(path, prefixes[i], strlen(prefixes[i])))
            return MAP_ANONYMOUS_CODE;
    }
    return *path ? MAP_FILE_CODE : MAP_ANONYMOUS_CODE;
}

static void read_map(const struct perf_event_header *header, struct cursor *cursor,
                     struct event *event)
{
    struct map_event *map = &event->map;
    event->type = EVENT_MAP;
    read_task(cursor, event);
    map->start = cursor_u64(cursor);
    map->size = cursor_u64(cursor);
    map->offset = cursor_u64(cursor);
    bool executable = !(header->misc & PERF_RECORD_MISC_MMAP_DATA);
    if (header->type == PERF_RECORD_MMAP2) {
        struct cursor file = cursor_slice(cursor, 3 * WORD);
        if (header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            size_t size = cursor_u32(&file) & 0xff;
            if (size <= MMAP2_BUILD_ID_SIZE && !file.failed)
                map->identity = identity_make(IDENTITY_BUILD_ID, file.at, size);
        } else {
            cursor_u64(&file);
            map->inode = cursor_u64(&file);
        }
        cursor_u64(cursor);
    }
    map->path = cursor_string(cursor);
    map->kind = perf_record_map_kind(executable, map->path);
}

static void read_side_band(const struct perf_event_header *header, struct cursor *cursor,
                           struct event *event)
{
    switch (header->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        read_map(header, cursor, event);
        break;
    case PERF_RECORD_COMM:
        event->type = header->misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_NAME;
        read_task(cursor, event);
        event->name = cursor_string(cursor);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        event->type = header->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
        event->pid = cursor_u32(cursor);
        event->parent.pid = cursor_u32(cursor);
        event->tid = cursor_u32(cursor);
        event->parent.tid = cursor_u32(cursor);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        event->type = EVENT_LOSS;
        optional(cursor, header->type == PERF_RECORD_LOST);
        event->loss.kind = LOSS_RING;
        event->loss.count = cursor_u64(cursor);
        break;
    case PERF_RECORD_KSYMBOL:
        event->type = EVENT_KERNEL_SYMBOL;
        event->kernel_symbol.start = cursor_u64(cursor);
        event->kernel_symbol.size = cursor_u32(cursor);
        cursor_u16(cursor);
        event->kernel_symbol.removed = cursor_u16(cursor) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
        event->kernel_symbol.name = cursor_string(cursor);
        break;
    default:
        break;
    }
}

bool perf_record_parse(const struct perf_layout *layout, const void *bytes, size_t size,
                       struct perf_record *out)
{
    struct cursor cursor = cursor_over(bytes, size);
    struct perf_event_header header;
    cursor_read(&cursor, &header, sizeof(header));
    memset(&out->event, 0, sizeof(out->event));
    out->id = 0;
    if (header.type == PERF_RECORD_SAMPLE) {
        read_sample(layout, header.misc, &cursor, out);
        return !cursor.failed;
    }
    read_side_band(&header, &cursor, &out->event);
    if (layout->sample_id_all && (layout->sample_type & PERF_SAMPLE_TIME)) {
        struct cursor trailer = cursor_over(bytes, size);
        cursor_take(&trailer, perf_record_time_offset(layout, &header));
        out->event.time = cursor_u64(&trailer);
    }
    return !cursor.failed;
}
