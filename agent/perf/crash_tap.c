#include "agent/perf/crash_tap.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <time.h>

#include "agent/perf/perf_open.h"
#include "agent/system/machine.h"
#include "agent/system/tracefs.h"
#include "shared/perf/tracepoint_format.h"

#define TRACEPOINT "signal:signal_deliver"

/* A ring holds two crashes. */
enum { WINDOW = 60 << 10, RING_SIZE = 128 << 10 };

static void find_fields(struct crash_tap *tap, const char *format)
{
    for (struct tracepoint_field field; tracepoint_next_field(&format, &field);) {
        if (!strcmp(field.name, "sig"))
            tap->signal_offset = field.offset;
        else if (!strcmp(field.name, "code"))
            tap->code_offset = field.offset;
    }
}

/* The kernel takes a sample only of a signal that dumps core, and that has no handler. */
static void write_filter(struct buffer *filter)
{
    buffer_printf(filter, "sa_handler == 0 && (sig == 0");
    for (uint32_t number = 1; number < NSIG; number++) {
        if (crash_signal_name(number))
            buffer_printf(filter, " || sig == %u", number);
    }
    buffer_printf(filter, ")");
}

void crash_tap_open(struct crash_tap *tap, const id_list *cpus)
{
    AUTO_FREE char *format = NULL;
    AUTO_ERROR struct error *error = geteuid() ? NULL : tracefs_format("", TRACEPOINT, &format);
    if (error || !format)
        return;
    find_fields(tap, format);
    const struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT,
                                         .size = sizeof(attr),
                                         .config = tracepoint_number_after(format, "ID:"),
                                         .sample_period = 1,
                                         .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                                        PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER |
                                                        PERF_SAMPLE_STACK_USER,
                                         .sample_regs_user = arch_table[machine_arch()].perf_mask,
                                         .sample_stack_user = WINDOW,
                                         .disabled = true,
                                         .use_clockid = true,
                                         .clockid = CLOCK_MONOTONIC};
    tap->layout = perf_layout_of(&attr, machine_arch());
    AUTO_BUFFER struct buffer filter = {0};
    write_filter(&filter);
    vector_for_each (cpu, cpus) {
        AUTO_CLOSE int fd = perf_open(&attr, ALL_TASKS, (int)*cpu);
        struct ring ring;
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, buffer_string(&filter)) ||
            !ring_map(&ring, fd, RING_SIZE))
            continue;
        ioctl(fd, PERF_EVENT_IOC_ENABLE, NULL);
        vector_push(&tap->rings, (struct crash_ring){take_fd(&fd), ring});
    }
}

void crash_tap_deinit(struct crash_tap *tap)
{
    vector_for_each (open, &tap->rings) {
        ring_unmap(&open->ring);
        close(open->fd);
    }
    vector_deinit(&tap->rings);
}

static uint32_t field_at(const struct sample_event *sample, size_t offset)
{
    struct cursor raw = cursor_over(sample->raw, sample->raw_size);
    cursor_take(&raw, offset);
    return cursor_u32(&raw);
}

static void take_sample(const struct crash_tap *tap, const struct event *event,
                        struct stopped_thread *out)
{
    const struct snapshot *snapshot = &event->sample.snapshot;
    *out = (struct stopped_thread){
        .pid = event->pid,
        .tid = event->tid,
        .time = event->time,
        .signal = {.number = field_at(&event->sample, tap->signal_offset),
                   .code = (int32_t)field_at(&event->sample, tap->code_offset)},
        .arch = snapshot->arch,
        .registers = snapshot->registers,
        .stacks = {{.start = snapshot_sp(snapshot), .end = snapshot->end}}};
    buffer_put(&out->stacks[0].bytes, snapshot->stack, snapshot->stack_size);
}

bool crash_tap_next(struct crash_tap *tap, struct stopped_thread *out)
{
    AUTO_BUFFER struct buffer scratch = {0};
    vector_for_each (open, &tap->rings) {
        struct ring *ring = &open->ring;
        ring_refresh(ring);
        for (struct perf_event_header header; (header = ring_header(ring, ring->tail)).size;) {
            struct perf_record record;
            bool is_crash = header.type == PERF_RECORD_SAMPLE &&
                            perf_record_parse(&tap->layout,
                                              ring_record(ring, ring->tail, header.size, &scratch),
                                              header.size, &record) &&
                            record.event.sample.snapshot.arch;
            if (is_crash)
                take_sample(tap, &record.event, out);
            ring->tail += header.size;
            ring_release(ring);
            if (is_crash)
                return true;
        }
    }
    return false;
}
