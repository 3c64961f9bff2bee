#include "agent/event_plan.h"

#include <errno.h>
#include <time.h>

#include "agent/event_spec.h"
#include "agent/machine.h"
#include "agent/perf_open.h"
#include "agent/proc.h"

enum { DEFAULT_FREQUENCY = 999, MAX_EVENTS = 64 };

static struct perf_event_attr common_attributes(const struct record_request *request,
                                                const struct perf_target *target)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = registers_perf_mask(machine_arch()),
        .sample_period = request->period ? request->period : request->frequency,
        .freq = !request->period,
        .read_format = PERF_FORMAT_LOST,
        .disabled = true,
        .enable_on_exec = target->starts_at_exec,
        .inherit = target->inherit,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .watermark = true,
        /* Data mappings tell where stacks end, and when code has been replaced. */
        .mmap = true,
        .mmap2 = true,
        .mmap_data = true,
        .build_id = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .ksymbol = true,
    };
}

void event_plan_mute(struct perf_event_attr *attr)
{
    attr->mmap = attr->mmap2 = attr->mmap_data = attr->build_id = false;
    attr->comm = attr->comm_exec = attr->task = attr->ksymbol = false;
}

/* 0 if some CPU takes the event: clusters differ, and some CPUs may be offline. */
static int try_open(const struct perf_event_attr *attr, const struct perf_target *target)
{
    int failure = ENODEV;
    size_t task = 0;
    for (size_t i = 0; i < target->cpus.count;) {
        int tid = target->tids.count ? (int)target->tids.items[task] : ALL_TASKS;
        AUTO_CLOSE int fd = perf_open(attr, tid, target->cpus.items[i]);
        if (fd >= 0)
            return 0;
        if (errno == ESRCH && ++task < target->tids.count)
            continue;
        if (!perf_is_unsupported(errno))
            return errno;
        failure = errno;
        i++;
    }
    return failure;
}

/* A kernel answers EINVAL to any attribute that it does not know. */
static bool drop_newest_attribute(struct perf_event_attr *attr)
{
    if (attr->read_format & PERF_FORMAT_LOST) /* Linux 6.0 */
        attr->read_format &= ~PERF_FORMAT_LOST;
    else if (attr->build_id) /* 5.12 */
        attr->build_id = false;
    else if (attr->ksymbol) /* 5.1 */
        attr->ksymbol = false;
    else
        return false;
    return true;
}

/* The dummy event exists everywhere, so its failures are about the kernel and our rights alone. */
static int settle_common(struct event_plan *plan, struct perf_event_attr *attr,
                         const struct perf_target *target)
{
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_DUMMY;
    for (int failure; (failure = try_open(attr, target));) {
        if ((failure == EACCES || failure == EPERM) && !attr->exclude_kernel)
            attr->exclude_kernel = attr->exclude_hv = true;
        else if (failure != EINVAL || !drop_newest_attribute(attr))
            return failure;
    }
    if (attr->exclude_kernel)
        vector_push(&plan->notices,
                    must_format("time in the kernel is not sampled: kernel.perf_event_paranoid is "
                                "%d; run the agent as root, or set it to 1",
                                perf_paranoia()));
    return 0;
}

static void settle_frequency(struct event_plan *plan, struct perf_event_attr *attr)
{
    if (!attr->freq)
        return;
    if (!attr->sample_freq)
        attr->sample_freq = DEFAULT_FREQUENCY;
    long long limit = proc_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0);
    if (limit <= 0 || attr->sample_freq <= (unsigned long long)limit)
        return;
    vector_push(&plan->notices, must_format("sampling at %lld Hz, not %llu: that is the limit in "
                                            "kernel.perf_event_max_sample_rate",
                                            limit, attr->sample_freq));
    attr->sample_freq = limit;
}

static int first_task(const struct perf_target *target)
{
    return target->tids.count ? (int)target->tids.items[0] : ALL_TASKS;
}

static struct error *add_event(struct event_plan *plan, const char *name,
                               const struct perf_event_attr *common,
                               const struct perf_target *target)
{
    struct perf_event_attr attr = *common;
    TRY(event_spec_parse(name, &attr));
    int failure = try_open(&attr, target);
    if (failure)
        return perf_explain(failure, name, first_task(target));
    vector_push(&plan->events, (struct planned_event){must_strdup(name), attr});
    return NULL;
}

struct error *event_plan_init(struct event_plan *plan, const struct record_request *request,
                              const struct perf_target *target)
{
    *plan = (struct event_plan){0};
    if (request->events.count > MAX_EVENTS)
        return error_create("%zu events are too many; ask for at most %d", request->events.count,
                            MAX_EVENTS);
    struct perf_event_attr common = common_attributes(request, target);
    settle_frequency(plan, &common);
    int failure = settle_common(plan, &common, target);
    if (failure)
        return perf_explain(failure, request->events.count ? request->events.items[0] : "cycles",
                            first_task(target));

    vector_for_each (name, &request->events)
        TRY(add_event(plan, *name, &common, target));
    if (plan->events.count)
        return NULL;

    AUTO_ERROR struct error *no_cycles = add_event(plan, "cycles", &common, target);
    if (!no_cycles)
        return NULL;
    vector_push(&plan->notices,
                must_strdup("this device cannot sample cycles; sampling cpu-clock"));
    return add_event(plan, "cpu-clock", &common, target);
}

void event_plan_deinit(struct event_plan *plan)
{
    vector_for_each (event, &plan->events)
        free(event->name);
    vector_deinit(&plan->events);
    string_list_deinit(&plan->notices);
}
