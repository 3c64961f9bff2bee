#include "host/core/core_source.h"

#include <inttypes.h>
#include <sys/param.h>

#include "host/core/core_layout.h"
#include "shared/base/affix.h"
#include "shared/binary/elf_probe.h"

/* The kernel keeps the first page of each ELF file, where linkers put the build ID. */
enum { HEAD_SIZE = 64 << 10, MAX_VDSO_SIZE = 1 << 20 };

struct core {
    struct core_file file;
    struct core_layout layout;
    struct address_space writable;
    const struct source_sink *sink;
};

static void core_deinit(struct core *core)
{
    core_file_deinit(&core->file);
    core_layout_deinit(&core->layout);
    address_space_deinit(&core->writable);
}

/* Where the file should hold the memory at an address. It has no descriptor. */
static struct file_span locate(const struct core *core, uint64_t address, uint64_t size)
{
    const struct core_segment *segment = core_layout_segment(&core->layout, address);
    uint64_t skipped = segment ? address - segment->start : 0;
    if (!segment || skipped >= segment->stored)
        return (struct file_span){-1, 0, 0};
    return (struct file_span){-1, segment->offset + skipped, MIN(size, segment->stored - skipped)};
}

static void want(struct core *core, uint64_t address, uint64_t size)
{
    struct file_span span = locate(core, address, size);
    core_file_want(&core->file, span.start, span.size);
}

static size_t read_memory(void *context, uint64_t address, void *out, size_t size)
{
    struct core *core = context;
    struct file_span span = locate(core, address, size);
    return core_file_read(&core->file, span.start, out, span.size);
}

static void announce_reads(struct core *core)
{
    const struct core_layout *layout = &core->layout;
    vector_for_each (segment, &layout->segments) {
        if (segment->flags & PF_W)
            address_space_map(
                &core->writable,
                &(struct mapping){segment->start, segment->start + segment->size, 0, NULL});
        else if (layout->arch == ARCH_ARM && segment->flags & PF_X)
            want(core, segment->start, HEAD_SIZE);
    }
    vector_for_each (map, &layout->files) {
        if (!map->offset)
            want(core, map->start, HEAD_SIZE);
    }
    want(core, layout->vdso, MAX_VDSO_SIZE);
    vector_for_each (thread, &layout->threads) {
        struct mapping stack = stopped_thread_stack_range(
            thread, &core->writable, thread->registers.values[registers_sp(thread->arch)]);
        want(core, stack.start, stack.end - stack.start);
    }
}

static void send_fact(const struct core *core, struct message_writer *writer)
{
    const struct buffer *bytes = message_finish(writer);
    AUTO_MESSAGE struct message fact;
    AUTO_ERROR struct error *error = message_parse(&fact, bytes->bytes, bytes->size);
    if (!error)
        core->sink->fact(core->sink->events.context, &fact);
}

static void send_event(const struct core *core, struct event event)
{
    event.pid = core->layout.pid;
    event.tid = event.tid ?: event.pid;
    core->sink->events.deliver(core->sink->events.context, &event);
}

static void send_description(const struct core *core)
{
    const struct core_layout *layout = &core->layout;
    MESSAGE_WRITER(hello, MESSAGE_HELLO);
    message_put_uint(&hello, "arch", layout->arch);
    message_put_uint(&hello, "address_mask", layout->address_mask);
    message_put_uint(&hello, "sve_vector_length", layout->sve_vector_length);
    message_put_bool(&hello, "match_by_path", true);
    send_fact(core, &hello);
    MESSAGE_WRITER(request, MESSAGE_REQUEST);
    message_put_string(&request, "target", layout->arguments);
    send_fact(core, &request);
    send_event(core, (struct event){.type = EVENT_NAME, .name = layout->name});
}

static struct file_span head_at(struct core *core, uint64_t address, uint64_t size)
{
    struct file_span place = locate(core, address, size);
    return core_file_span(&core->file, place.start, place.size);
}

static void send_vdso(struct core *core)
{
    struct file_span span = head_at(core, core->layout.vdso, MAX_VDSO_SIZE);
    const struct core_segment *segment = core_layout_segment(&core->layout, core->layout.vdso);
    if (!segment)
        return;
    struct map_event map = {MAP_FILE_CODE, segment->start, segment->size, .path = "[vdso]"};
    AUTO_FREE void *bytes = must_malloc(span.size);
    if (span.size == segment->size && file_span_read(&span, 0, bytes, span.size)) {
        map.identity = elf_probe_build_id(&span);
        map.identity = map.identity.kind ? map.identity : elf_probe_code_hash(&span);
        MESSAGE_WRITER(image, MESSAGE_IMAGE);
        message_put_string(&image, "path", map.path);
        message_put_bytes(&image, "data", bytes, span.size);
        send_fact(core, &image);
    }
    send_event(core, (struct event){.type = EVENT_MAP, .map = map});
}

/* ARM's [sigpage] has no name in a core. It is one page, and has "mov r7, #__NR_sigreturn". */
static bool is_signal_page(struct core *core, const struct core_segment *segment)
{
    static const uint8_t sigreturn[] = {0x77, 0x70, 0xa0, 0xe3};
    if (core->layout.arch != ARCH_ARM || segment->flags != (PF_R | PF_X) ||
        segment->size > HEAD_SIZE || segment->stored != segment->size)
        return false;
    AUTO_FREE void *page = must_malloc(segment->size);
    size_t size = read_memory(core, segment->start, page, segment->size);
    return memmem(page, size, sigreturn, sizeof(sigreturn));
}

/* The mappings of files follow, and replace these. */
static void send_anonymous_code(struct core *core)
{
    vector_for_each (segment, &core->layout.segments) {
        struct map_event map = {MAP_ANONYMOUS_CODE, segment->start, segment->size, segment->start,
                                .path = "//anon"};
        if (is_signal_page(core, segment))
            map = (struct map_event){MAP_FILE_CODE, map.start, map.size, .path = "[sigpage]"};
        if (segment->flags & PF_X)
            send_event(core, (struct event){.type = EVENT_MAP, .map = map});
    }
}

/* GDB leaves out the segments of a file that are unchanged, and so whether they are code. */
static void send_files(struct core *core)
{
    struct map_event head = {.path = ""};
    vector_for_each (map, &core->layout.files) {
        if (strcmp(map->path, head.path) != 0)
            head = (struct map_event){.path = map->path};
        struct file_span span = head_at(core, map->start, map->offset ? 0 : HEAD_SIZE);
        if (elf_probe_is_elf(&span))
            head.identity = elf_probe_build_id(&span);
        const struct core_segment *segment = core_layout_segment(&core->layout, map->start);
        if (segment && !(segment->flags & PF_X))
            continue;
        size_t gone = has_suffix(map->path, " (deleted)") ? strlen(" (deleted)") : 0;
        AUTO_FREE char *path = must_strndup(map->path, strlen(map->path) - gone);
        struct event event = {.type = EVENT_MAP, .map = *map};
        event.map.path = path;
        event.map.identity = head.identity;
        send_event(core, event);
    }
}

static void send_threads(struct core *core)
{
    const struct process_memory memory = {&core->writable, read_memory, core};
    vector_for_each (thread, &core->layout.threads) {
        AUTO(stopped_thread_deinit) struct stopped_thread copy = *thread;
        stopped_thread_copy_stacks(&copy, &memory);
        send_event(core, (struct event){.type = EVENT_STOPPED, .tid = copy.tid, .stopped = &copy});
    }
}

bool core_source_recognizes(struct cursor head)
{
    return unpacker_recognizes(head) ||
           (cursor_left(&head) >= SELFMAG && !memcmp(head.at, ELFMAG, SELFMAG));
}

struct error *core_source_run(int fd, struct cursor head, const struct source_sink *sink,
                              const struct warning_sink *warnings)
{
    AUTO(core_deinit) struct core core = {.sink = sink};
    TRY(core_file_init(&core.file, fd, head));
    AUTO_ERROR struct error *damage = core_layout_read(&core.layout, &core.file);
    TRY(TAKE(core.file.error));
    TRY(TAKE(damage));
    announce_reads(&core);
    send_description(&core);
    send_anonymous_code(&core);
    send_vdso(&core);
    send_files(&core);
    send_threads(&core);
    if (core.file.size < core.layout.whole_size)
        warning_emit(warnings,
                     "the core file is truncated, to %" PRIu64 " of %" PRIu64 " bytes, so stacks "
                     "may be cut; raise `ulimit -c`, or systemd's ExternalSizeMax",
                     core.file.size, core.layout.whole_size);
    return TAKE(core.file.error);
}
