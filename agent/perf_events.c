#include "agent/perf_events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "agent/machine.h"
#include "agent/perf_open.h"

enum {
    MAX_WINDOW = 65528,
    /* Enough to find the caller of a function that has no frame record yet. */
    FRAME_POINTER_WINDOW = 256,
    SAMPLE_OVERHEAD = 1024,
    /* The kernel sets aside a whole window for each sample, however little of it is filled. */
    AMPLE_SAMPLES_IN_RING = 120,
    LEAST_SAMPLES_IN_RING = 16,
    LEAST_RING_SIZE = 64 << 10,
    SHARE_OF_MEMORY = 32,
};

static void close_all(struct perf_events *events)
{
    vector_for_each (descriptor, &events->descriptors)
        close(descriptor->fd);
    vector_deinit(&events->descriptors);
    ring_set_deinit(&events->rings);
}

void perf_events_deinit(struct perf_events *events)
{
    close_all(events);
    event_plan_deinit(&events->plan);
}

struct opening {
    struct perf_events *events;
    const struct perf_target *target;
    size_t ring_size;
    int cpu, ring_fd;
};

static struct error *out_of_descriptors(const struct opening *opening)
{
    enum { SPARE = 256 };
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    size_t threads = MAX(opening->target->tids.count, 1), cpus = opening->target->cpus.count;
    return error_create("cannot follow %zu threads on %zu CPUs with %llu open files; run `ulimit "
                        "-n %zu` before the agent starts",
                        threads, cpus, (unsigned long long)limit.rlim_cur,
                        threads * cpus * (opening->events->plan.events.count + 1) + SPARE);
}

static struct error *attach_to_ring(struct opening *opening, int fd)
{
    if (opening->ring_fd >= 0) {
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, opening->ring_fd))
            return error_errno(errno, "cannot share the ring of CPU %d", opening->cpu);
        return NULL;
    }
    struct merged_ring merged = {0};
    if (!ring_map(&merged.ring, fd, opening->ring_size)) {
        struct error *error = error_errno(errno, "cannot map a ring for CPU %d", opening->cpu);
        error->errnum = ENOMEM;
        return error_remedy(error, "raise `ulimit -l` or kernel.perf_event_mlock_kb");
    }
    vector_push(&opening->events->rings.rings, merged);
    opening->ring_fd = fd;
    return NULL;
}

static struct error *open_one(struct opening *opening, struct perf_event_attr attr, size_t index,
                              int tid)
{
    struct perf_events *events = opening->events;
    attr.sample_stack_user = events->window;
    attr.wakeup_watermark = opening->ring_size / 4;
    int fd = perf_open(&attr, tid, opening->cpu);
    if (fd < 0 && (errno == ESRCH || perf_is_unsupported(errno)))
        return NULL; /* the thread has ended, or this CPU is offline or of another kind */
    if (fd < 0)
        return errno == EMFILE ? out_of_descriptors(opening)
                               : perf_explain(errno, events->plan.events.items[index].name, tid);
    vector_push(&events->descriptors, (struct perf_descriptor){fd, attr.task});
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id))
        return error_errno(errno, "cannot identify a perf event");
    table_put(&events->rings.event_by_id, id, index + 1);
    return attach_to_ring(opening, fd);
}

/* The first event that opens reports tasks and maps as well, which saves a descriptor. */
static struct error *open_task(struct opening *opening, int tid)
{
    struct perf_events *events = opening->events;
    size_t before = events->descriptors.count;
    for (size_t i = 0; i < events->plan.events.count; i++) {
        struct perf_event_attr attr = events->plan.events.items[i].attr;
        if (events->descriptors.count > before)
            event_plan_mute(&attr);
        TRY(open_one(opening, attr, i, tid));
    }
    if (events->descriptors.count > before)
        return NULL;
    /* No event counts on this CPU, but what a task maps while it runs here still matters. */
    struct perf_event_attr dummy = events->plan.events.items[0].attr;
    dummy.type = PERF_TYPE_SOFTWARE;
    dummy.config = PERF_COUNT_SW_DUMMY;
    return open_one(opening, dummy, 0, tid);
}

static struct error *open_all(struct perf_events *events, const struct perf_target *target,
                              size_t ring_size)
{
    vector_for_each (cpu, &target->cpus) {
        struct opening opening = {events, target, ring_size, *cpu, -1};
        if (!target->tids.count)
            TRY(open_task(&opening, ALL_TASKS));
        vector_for_each (tid, &target->tids)
            TRY(open_task(&opening, *tid));
    }
    if (!events->descriptors.count)
        return error_create("the target ended before it could be sampled");
    return NULL;
}

static size_t ample_ring_size(uint32_t window, size_t cpus)
{
    uint64_t budget = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / SHARE_OF_MEMORY / cpus;
    size_t size = 512 << 10;
    while (size < AMPLE_SAMPLES_IN_RING * (window + SAMPLE_OVERHEAD) && size * 2 <= budget)
        size *= 2;
    return size;
}

struct error *perf_events_init(struct perf_events *events, const struct record_request *request,
                               const struct perf_target *target)
{
    *events = (struct perf_events){0};
    TRY(event_plan_init(&events->plan, request, target));
    events->rings.layout = perf_layout_of(&events->plan.events.items[0].attr, machine_arch());

    uint32_t wanted = request->frame_pointers ? FRAME_POINTER_WINDOW : MAX_WINDOW;
    if (request->stack_size)
        wanted = MIN(roundup(request->stack_size, 8), MAX_WINDOW);
    size_t ample = ample_ring_size(wanted, target->cpus.count), size = ample;
    for (;; size /= 2) {
        /* A window that the user chose may crowd the ring more than the default one. */
        events->window = MIN(wanted, size / (request->stack_size ? 4 : LEAST_SAMPLES_IN_RING));
        struct error *error = open_all(events, target, size);
        if (!error)
            break;
        if (error->errnum != ENOMEM || size <= LEAST_RING_SIZE)
            return error;
        error_destroy(error);
        close_all(events);
    }
    if (events->window < wanted || size < ample / 2)
        vector_push(&events->plan.notices,
                    must_format("each CPU has a ring of only %zu KiB, with a stack window of %u "
                                "bytes; %s",
                                size >> 10, events->window,
                                size < ample ? "raise `ulimit -l`, or run the agent as root"
                                             : "the device has little memory"));
    return NULL;
}

void perf_events_enable(struct perf_events *events, bool enabled)
{
    vector_for_each (descriptor, &events->descriptors)
        ioctl(descriptor->fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t perf_events_unreported_loss(const struct perf_events *events)
{
    uint64_t total = 0;
    vector_for_each (descriptor, &events->descriptors) {
        struct {
            uint64_t value, lost;
        } counts;
        if (read(descriptor->fd, &counts, sizeof(counts)) == sizeof(counts))
            total += counts.lost;
    }
    return total - MIN(total, events->rings.reported_lost);
}
