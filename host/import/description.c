#include "host/import/description.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#include "shared/base/clock.h"
#include "shared/binary/elf_probe.h"

bool description_is_this_machine(const struct perf_header *header)
{
    struct utsname own;
    return !uname(&own) && header->arch == ARCH_NATIVE &&
           !strcmp(own.nodename, perf_header_text(header, FEATURE_HOSTNAME)) &&
           !strcmp(own.release, perf_header_text(header, FEATURE_RELEASE));
}

static void send_hello(const struct perf_header *header, const struct fact_sink *sink)
{
    static const char *const tools[] = {"perf", "simpleperf", "hiperf"};
    const char *version = header->tool == TOOL_SIMPLEPERF
                              ? perf_header_meta(header, "simpleperf_version")
                              : perf_header_text(header, FEATURE_VERSION);
    AUTO_FREE char *tool = must_format("%s%s%s", tools[header->tool], *version ? " " : "", version);
    const char *product = perf_header_meta(header, "product_props");
    struct cursor cpus = perf_header_feature(header, FEATURE_CPUS);
    cursor_u32(&cpus);

    MESSAGE_WRITER(hello, MESSAGE_HELLO);
    message_put_string(&hello, "agent", tool);
    message_put_uint(&hello, "arch", header->arch);
    message_put_string(&hello, "hostname", perf_header_text(header, FEATURE_HOSTNAME));
    message_put_string(&hello, "kernel", perf_header_text(header, FEATURE_RELEASE));
    message_put_string(&hello, "model",
                       *product ? product : perf_header_text(header, FEATURE_CPU_MODEL));
    message_put_uint(&hello, "cpus", cursor_u32(&cpus));
    message_put_bool(&hello, "match_by_path", true);
    message_put_bool(&hello, "this_machine", description_is_this_machine(header));
    message_put_bool(&hello, "unnamed_machine",
                     header->tool == TOOL_PERF && !header->features[FEATURE_HOSTNAME].size);
    fact_emit(sink, &hello);
}

static void send_request(const struct perf_header *header, const struct fact_sink *sink)
{
    AUTO_BUFFER struct buffer command = {0};
    struct cursor words = perf_header_feature(header, FEATURE_COMMAND);
    /* hiperf has one string, where the others have a list. */
    uint32_t count = header->tool == TOOL_HIPERF ? 1 : cursor_u32(&words);
    for (; count && cursor_left(&words); count--)
        buffer_printf(&command, "%s%s", command.size ? " " : "", perf_header_string(&words));
    MESSAGE_WRITER(request, MESSAGE_REQUEST);
    message_put_string(&request, "target", buffer_string(&command));
    fact_emit(sink, &request);
}

static char *name_of(const struct recorded_event *event)
{
    static const char *const hardware[] = {"cycles",       "instructions", "cache-references",
                                           "cache-misses", "branches",     "branch-misses"};
    static const char *const software[] = {"cpu-clock",        "task-clock",     "page-faults",
                                           "context-switches", "cpu-migrations", "minor-faults",
                                           "major-faults"};
    uint64_t type = event->attr.type, config = event->attr.config;
    if (event->name && *event->name)
        return must_strdup(event->name);
    if (type == PERF_TYPE_HARDWARE && config < ARRAY_SIZE(hardware))
        return must_strdup(hardware[config]);
    if (type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software))
        return must_strdup(software[config]);
    return must_format("type=%" PRIu64 ",config=0x%" PRIx64, type, config);
}

static void send_started(const struct perf_header *header, const struct fact_sink *sink)
{
    bool has_stacks = false;
    MESSAGE_WRITER(started, MESSAGE_STARTED);
    message_put_uint(&started, "wall_time",
                     strtoull(perf_header_meta(header, "timestamp"), NULL, 10) * NS_PER_SECOND);
    message_open_array(&started, "events");
    vector_for_each (event, &header->events) {
        const struct perf_event_attr *attr = &event->attr;
        if (event->index == UINT32_MAX)
            continue;
        AUTO_FREE char *name = name_of(event);
        message_open_map(&started, NULL);
        message_put_string(&started, "name", name);
        message_put_bool(&started, "is_clock",
                         event->is_off_cpu || (attr->type == PERF_TYPE_SOFTWARE &&
                                               attr->config <= PERF_COUNT_SW_TASK_CLOCK));
        message_put_uint(&started, attr->freq ? "frequency" : "period", attr->sample_period);
        message_close(&started);
        has_stacks |= attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
    }
    message_close(&started);
    message_open_array(&started, "notices");
    if (!has_stacks)
        message_put_string(&started, NULL,
                           "it was recorded without call stacks, so each sample has one frame");
    fact_emit(sink, &started);
}

static struct identity send_own_vdso(const struct fact_sink *sink)
{
    enum { MAX_SIZE = 256 << 10 };
    AUTO_CLOSE int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    struct file_span image = {memory, getauxval(AT_SYSINFO_EHDR), MAX_SIZE};
    Elf64_Ehdr elf;
    if (!image.start || !file_span_read(&image, 0, &elf, sizeof(elf)))
        return (struct identity){0};
    size_t size = elf.e_shoff + (size_t)elf.e_shnum * elf.e_shentsize;
    AUTO_FREE void *bytes = must_malloc(MAX_SIZE);
    if (!file_span_read(&image, 0, bytes, size))
        return (struct identity){0};
    MESSAGE_WRITER(fact, MESSAGE_IMAGE);
    message_put_string(&fact, "path", "[vdso]");
    message_put_bytes(&fact, "data", bytes, size);
    fact_emit(sink, &fact);
    return elf_probe_build_id(&image);
}

void description_send(const struct perf_header *header, const struct fact_sink *sink,
                      struct identity *own_vdso)
{
    send_hello(header, sink);
    send_request(header, sink);
    send_started(header, sink);
    if (description_is_this_machine(header))
        *own_vdso = send_own_vdso(sink);
}
