#include "agent/perf/negotiation.h"

#include <errno.h>
#include <sys/param.h>

#include "agent/facts/hongmeng.h"
#include "agent/perf/perf_open.h"
#include "agent/perf/sched_tap.h"
#include "agent/perf/spe_event.h"
#include "agent/system/machine.h"
#include "agent/system/proc.h"
#include "agent/system/tracefs.h"
#include "shared/base/clock.h"
#include "shared/perf/perf_record.h"

static struct perf_event_attr dummy_attributes(const struct record_request *request,
                                               const struct perf_target *target)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = true,
        .enable_on_exec = target->starts_at_exec,
        .inherit = target->inherit,
    };
    if (request->count_only)
        return attr;
    attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    /* If samples include the period, a software event or a tracepoint ignores a fixed period. */
    if (!request->period)
        attr.sample_type |= PERF_SAMPLE_PERIOD;
    /* All events of a ring share one layout, so all pay four bytes for the tracepoints' fields. */
    if (record_request_follows_scheduler(request))
        attr.sample_type |= PERF_SAMPLE_RAW;
    if (hongmeng_is_running())
        attr.sample_type |= PERF_SAMPLE_SERVER_PIDS;
    attr.sample_period = 1;
    attr.sample_regs_user = arch_table[machine_arch()].perf_mask;
    attr.read_format |= PERF_FORMAT_LOST;
    attr.sample_id_all = attr.use_clockid = attr.watermark = true;
    attr.clockid = CLOCK_MONOTONIC;
    /* Data mappings tell where stacks end, and when code has been replaced. */
    attr.mmap = attr.mmap2 = attr.mmap_data = attr.build_id = true;
    attr.comm = attr.comm_exec = attr.task = attr.ksymbol = true;
    return attr;
}

static int probed_task(const struct negotiation *negotiation)
{
    const id_list *tids = &negotiation->target->tids;
    return tids->count ? (int)tids->items[negotiation->task] : ALL_TASKS;
}

int negotiation_probe(struct negotiation *negotiation, const struct perf_event_attr *attr, int cpu)
{
    int failure;
    while ((failure = perf_probe(attr, probed_task(negotiation), cpu)) == ESRCH &&
           negotiation->task + 1 < negotiation->target->tids.count)
        negotiation->task++;
    /* An offline CPU accepts per-task events, but not per-CPU ones. */
    bool has_new_threads = failure == ESRCH && negotiation->target->pids.count;
    return failure == ENODEV || has_new_threads ? perf_probe(attr, THIS_TASK, cpu) : failure;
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

/* Newer kernels refuse the kernel's call chain to whoever may not sample the kernel. */
static void exclude_kernel(struct perf_event_attr *attr, bool excluded)
{
    attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = excluded;
}

/*
 * Every kernel has the dummy event, so a failure here is about perf events in general or our
 * rights.
 */
static struct error *settle_dummy(struct negotiation *negotiation)
{
    struct perf_event_attr *attr = &negotiation->plan->dummy;
    *attr = dummy_attributes(negotiation->request, negotiation->target);
    for (int failure;
         (failure = negotiation_probe(negotiation, attr, negotiation->target->cpus.items[0]));) {
        if (perf_is_denied(failure) && !attr->exclude_kernel)
            exclude_kernel(attr, true);
        else if (failure != EINVAL || !drop_newest_attribute(attr))
            return perf_explain(failure, "perf events", attr, probed_task(negotiation));
    }
    return NULL;
}

static void set_rate(const struct negotiation *negotiation, struct perf_event_attr *attr)
{
    const struct record_request *request = negotiation->request;
    if (request->period) {
        attr->sample_period = request->period;
    } else if (request->frequency || attr->type != PERF_TYPE_TRACEPOINT) {
        attr->freq = true;
        attr->sample_freq = negotiation->frequency;
    }
}

static void set_modes(const struct event_spec *spec, struct perf_event_attr *attr)
{
    if (spec->user || spec->kernel) {
        attr->exclude_user = !spec->user;
        exclude_kernel(attr, !spec->kernel);
    } else if (spec->only_in_kernel) { /* it would never fire, so refuse it */
        exclude_kernel(attr, false);
    }
}

/* Apple's PMUs cannot count in a guest and must be told not to, while others refuse to be told. */
static int probe_event(struct negotiation *negotiation, struct planned_event *event,
                       struct perf_event_attr *attr, int cpu)
{
    int failure = negotiation_probe(negotiation, attr, cpu);
    if (failure != EOPNOTSUPP || attr->exclude_guest)
        return failure;
    attr->exclude_guest = true;
    if (negotiation_probe(negotiation, attr, cpu))
        return failure;
    event->attr.exclude_guest = true;
    return 0;
}

/* Clusters differ in their events, and one may lack a PMU altogether. */
static struct error *find_cpus(struct negotiation *negotiation, struct planned_event *event)
{
    int failure = 0;
    vector_for_each (cpu, &negotiation->target->cpus) {
        struct perf_event_attr attr = event->attr;
        if (!event_spec_select(&event->spec, *cpu, &attr))
            continue;
        /*
         * Closing a tracepoint waits for an RCU grace period, and all CPUs have it, so try only
         * one.
         */
        bool known = event->cpus.count && attr.type == PERF_TYPE_TRACEPOINT;
        failure = known ? 0 : probe_event(negotiation, event, &attr, *cpu);
        if (!failure)
            vector_push(&event->cpus, *cpu);
        else if (!perf_is_unsupported(failure))
            return perf_explain(failure, event->name, &attr, probed_task(negotiation));
    }
    if (event->cpus.count)
        return NULL;
    if (failure)
        return perf_explain(failure, event->name, &event->attr, probed_task(negotiation));
    return error_create("cannot open %s: none of the chosen CPUs has it; `farstack list` shows "
                        "which do",
                        event->name);
}

static struct error *settle_spe(struct negotiation *negotiation, struct planned_event *event)
{
    const struct record_request *request = negotiation->request;
    struct event_plan *plan = negotiation->plan;
    if (request->count_only)
        return error_create("cannot count %s: it only samples; use `farstack record`", event->name);
    if (plan->has_spe)
        return error_create("cannot open %s: a CPU takes one SPE event at a time; give all the "
                            "filters to one",
                            event->name);
    plan->has_spe = true;
    event->attr.freq = false;
    event->attr.sample_period = spe_event_period(&event->spec, request->period);
    if (request->frequency || (request->period && request->period != event->attr.sample_period))
        vector_push(&plan->notices,
                    must_format("%s samples one operation in %llu: it takes no frequency, and a "
                                "period (-c) only in steps of 256 from %llu up",
                                event->name, (unsigned long long)event->attr.sample_period,
                                (unsigned long long)event->spec.spe_min_period));
    return NULL;
}

static struct error *settle_scheduler_event(const struct negotiation *negotiation,
                                            struct planned_event *event)
{
    struct perf_event_attr *attr = &event->attr;
    attr->freq = false;
    attr->sample_period = 1;
    if (event->role == ROLE_SCHEDULER)
        attr->exclude_callchain_kernel = attr->exclude_callchain_user = true;
    if (attr->type != PERF_TYPE_TRACEPOINT)
        return NULL;
    TRY(tracefs_format(negotiation->root, event->name, &event->format));
    if (!sched_tap_understands(event->name, event->format))
        return error_create("this kernel's %s lacks a field that is needed", event->name);
    return NULL;
}

static struct error *settle_event(struct negotiation *negotiation, struct planned_event *event)
{
    TRY(event_spec_parse(&event->spec, negotiation->root, &negotiation->pmus, event->name));
    if (event->spec.device_wide &&
        (negotiation->target->tids.count || !negotiation->request->count_only))
        return error_create("cannot open %s: it belongs to no task; count it with `farstack stat "
                            "-a`",
                            event->name);
    event_spec_select(&event->spec, ANY_CPU, &event->attr);
    set_modes(&event->spec, &event->attr);
    if (!negotiation->request->count_only)
        set_rate(negotiation, &event->attr);
    if (event->spec.spe_min_period)
        TRY(settle_spe(negotiation, event));
    if (event->role != ROLE_MEASURE)
        TRY(settle_scheduler_event(negotiation, event));
    return find_cpus(negotiation, event);
}

struct error *negotiation_add(struct negotiation *negotiation, const char *name,
                              enum event_role role)
{
    if (negotiation->plan->events.count == MAX_EVENTS)
        return error_create("there is no room for %s among %d events; ask for fewer", name,
                            MAX_EVENTS);
    struct planned_event event = {
        .name = must_strdup(name), .role = role, .attr = negotiation->plan->dummy};
    struct error *error = settle_event(negotiation, &event);
    if (error)
        planned_event_deinit(&event);
    else
        vector_push(&negotiation->plan->events, event);
    return error;
}

struct error *negotiation_init(struct negotiation *negotiation, struct event_plan *plan,
                               const char *root, const struct record_request *request,
                               const struct perf_target *target)
{
    uint64_t limit =
        proc_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0) ?: INT32_MAX;
    *negotiation = (struct negotiation){
        .plan = plan,
        .root = root,
        .request = request,
        .target = target,
        .frequency = MIN(request->frequency ?: DEFAULT_FREQUENCY, limit),
        .rate_limit = limit,
    };
    pmu_list_read(root, &negotiation->pmus);
    return settle_dummy(negotiation);
}

void negotiation_deinit(struct negotiation *negotiation)
{
    pmu_list_deinit(&negotiation->pmus);
}
