#include "agent/perf/event_plan.h"

#include <errno.h>

#include "agent/facts/hongmeng.h"
#include "agent/perf/perf_open.h"
#include "agent/perf/sched_plan.h"
#include "agent/perf/spe_event.h"
#include "agent/system/machine.h"
#include "agent/system/proc.h"
#include "shared/base/clock.h"
#include "shared/perf/perf_record.h"

enum { DEFAULT_FREQUENCY = 999 };

struct planning {
    struct event_plan *plan;
    const char *root;
    const struct record_request *request;
    const struct perf_target *target;
    pmu_list pmus;
    uint64_t frequency, rate_limit;
    size_t task; /* of the target's, the first that is not known to have ended */
};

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
    /* Asked for the period, a software event or a tracepoint ignores a fixed one. */
    if (!request->period)
        attr.sample_type |= PERF_SAMPLE_PERIOD;
    /* All events of a ring share one layout, so all pay four bytes for the tracepoints' fields. */
    if (record_request_follows_scheduler(request))
        attr.sample_type |= PERF_SAMPLE_RAW;
    if (hongmeng_is_running())
        attr.sample_type |= PERF_SAMPLE_SERVER_PIDS;
    attr.sample_period = 1;
    attr.sample_regs_user = registers_perf_mask(machine_arch());
    attr.read_format |= PERF_FORMAT_LOST;
    attr.sample_id_all = attr.use_clockid = attr.watermark = true;
    attr.clockid = CLOCK_MONOTONIC;
    /* Data mappings tell where stacks end, and when code has been replaced. */
    attr.mmap = attr.mmap2 = attr.mmap_data = attr.build_id = true;
    attr.comm = attr.comm_exec = attr.task = attr.ksymbol = true;
    return attr;
}

void event_plan_mute(struct perf_event_attr *attr)
{
    attr->mmap = attr->mmap2 = attr->mmap_data = attr->build_id = false;
    attr->comm = attr->comm_exec = attr->task = attr->ksymbol = false;
}

static int probed_task(const struct planning *planning)
{
    const id_list *tids = &planning->target->tids;
    return tids->count ? (int)tids->items[planning->task] : ALL_TASKS;
}

static int probe(struct planning *planning, const struct perf_event_attr *attr, int cpu)
{
    int failure;
    while ((failure = perf_probe(attr, probed_task(planning), cpu)) == ESRCH &&
           planning->task + 1 < planning->target->tids.count)
        planning->task++;
    /* A CPU that is offline takes a task's events, but none of its own. */
    bool has_new_threads = failure == ESRCH && planning->target->pids.count;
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

/* The dummy event exists everywhere, so its failures are about the kernel and our rights alone. */
static struct error *settle_dummy(struct planning *planning)
{
    struct perf_event_attr *attr = &planning->plan->dummy;
    *attr = dummy_attributes(planning->request, planning->target);
    for (int failure; (failure = probe(planning, attr, planning->target->cpus.items[0]));) {
        if (perf_is_denied(failure) && !attr->exclude_kernel)
            exclude_kernel(attr, true);
        else if (failure != EINVAL || !drop_newest_attribute(attr))
            return perf_explain(failure, "perf events", attr, probed_task(planning));
    }
    return NULL;
}

static void set_rate(const struct planning *planning, struct perf_event_attr *attr)
{
    const struct record_request *request = planning->request;
    if (request->period) {
        attr->sample_period = request->period;
    } else if (request->frequency || attr->type != PERF_TYPE_TRACEPOINT) {
        attr->freq = true;
        attr->sample_freq = planning->frequency;
    }
}

static void set_modes(const struct event_spec *spec, struct perf_event_attr *attr)
{
    if (spec->user || spec->kernel) {
        attr->exclude_user = !spec->user;
        exclude_kernel(attr, !spec->kernel);
    } else if (spec->only_in_kernel) { /* better refused than silent */
        exclude_kernel(attr, false);
    }
}

/* Clusters differ in their events, and one may lack a PMU altogether. */
static struct error *find_cpus(struct planning *planning, struct planned_event *event)
{
    int failure = 0;
    vector_for_each (cpu, &planning->target->cpus) {
        struct perf_event_attr attr = event->attr;
        if (!event_spec_select(&event->spec, *cpu, &attr))
            continue;
        /* The last close of a tracepoint waits for a grace period, and all CPUs have the same. */
        bool known = event->cpus.count && attr.type == PERF_TYPE_TRACEPOINT;
        failure = known ? 0 : probe(planning, &attr, *cpu);
        if (!failure)
            vector_push(&event->cpus, *cpu);
        else if (!perf_is_unsupported(failure))
            return perf_explain(failure, event->name, &attr, probed_task(planning));
    }
    if (event->cpus.count)
        return NULL;
    if (failure)
        return perf_explain(failure, event->name, &event->attr, probed_task(planning));
    return error_create("cannot open %s: none of the chosen CPUs has it; `farstack list` shows "
                        "which do",
                        event->name);
}

static struct error *settle_spe(struct planning *planning, struct planned_event *event)
{
    const struct record_request *request = planning->request;
    struct event_plan *plan = planning->plan;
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

static struct error *settle_event(struct planning *planning, struct planned_event *event)
{
    TRY(event_spec_parse(&event->spec, planning->root, &planning->pmus, event->name));
    if (event->spec.device_wide && (planning->target->tids.count || !planning->request->count_only))
        return error_create("cannot open %s: it belongs to no task; count it with `farstack stat "
                            "-a`",
                            event->name);
    event_spec_select(&event->spec, ANY_CPU, &event->attr);
    set_modes(&event->spec, &event->attr);
    if (!planning->request->count_only)
        set_rate(planning, &event->attr);
    if (event->spec.spe_min_period)
        TRY(settle_spe(planning, event));
    if (event->role != ROLE_MEASURE)
        TRY(sched_plan_settle(event, planning->root));
    return find_cpus(planning, event);
}

static void planned_event_deinit(struct planned_event *event)
{
    free(event->name);
    free(event->format);
    event_spec_deinit(&event->spec);
    vector_deinit(&event->cpus);
}

static struct error *add_event_as(void *context, const char *name, enum event_role role)
{
    struct planning *planning = context;
    if (planning->plan->events.count == MAX_EVENTS)
        return error_create("there is no room for %s among %d events; ask for fewer", name,
                            MAX_EVENTS);
    struct planned_event event = {
        .name = must_strdup(name), .role = role, .attr = planning->plan->dummy};
    struct error *error = settle_event(planning, &event);
    if (error)
        planned_event_deinit(&event);
    else
        vector_push(&planning->plan->events, event);
    return error;
}

static struct error *add_event(struct planning *planning, const char *name)
{
    return add_event_as(planning, name, ROLE_MEASURE);
}

static struct error *add_default_sampled(struct planning *planning)
{
    AUTO_ERROR struct error *no_cycles = add_event(planning, "cycles");
    if (!no_cycles)
        return NULL;
    vector_push(&planning->plan->notices,
                must_strdup("this device cannot sample cycles; sampling cpu-clock"));
    return add_event(planning, "cpu-clock");
}

static struct error *add_default_counted(struct planning *planning)
{
    static const char *const names[] = {"context-switches", "cpu-migrations", "page-faults",
                                        "cycles",           "instructions",   "branches",
                                        "branch-misses"};
    TRY(add_event(planning, planning->target->tids.count ? "task-clock" : "cpu-clock"));
    AUTO_BUFFER struct buffer missing = {0};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        AUTO_ERROR struct error *error = add_event(planning, names[i]);
        if (error)
            buffer_printf(&missing, "%s%s", missing.size ? ", " : "", names[i]);
    }
    if (missing.size)
        vector_push(&planning->plan->notices,
                    must_format("cannot count %s here; `farstack doctor` says why",
                                buffer_string(&missing)));
    return NULL;
}

static void announce_shortfalls(const struct planning *planning)
{
    struct event_plan *plan = planning->plan;
    const struct record_request *request = planning->request;
    const char *measured = request->count_only ? "counted" : "sampled";
    bool kernel_missed = false, slowed = false;
    vector_for_each (event, &plan->events) {
        kernel_missed |= event->attr.exclude_kernel && !event->spec.user;
        slowed |=
            event->attr.freq && planning->frequency < (request->frequency ?: DEFAULT_FREQUENCY);
        AUTO_FREE char *cpus = id_list_format(&event->cpus);
        if (event->cpus.count < planning->target->cpus.count && !event->spec.device_wide)
            vector_push(&plan->notices, must_format("%s is %s only on CPUs %s: the others lack it",
                                                    event->name, measured, cpus));
        if (request->period && event_spec_is_clock(&event->attr) &&
            request->period < NS_PER_SECOND / planning->rate_limit)
            vector_push(&plan->notices,
                        must_format("the kernel will throttle %s to %llu Hz, the limit in "
                                    "kernel.perf_event_max_sample_rate; give a longer period",
                                    event->name, (unsigned long long)planning->rate_limit));
    }
    if (kernel_missed) {
        AUTO_FREE char *advice = perf_paranoia_advice(1);
        vector_push(&plan->notices,
                    must_format("time in the kernel is not %s: %s", measured, advice));
    }
    if (slowed)
        vector_push(&plan->notices,
                    must_format("sampling at %llu Hz, not %llu: that is the limit in "
                                "kernel.perf_event_max_sample_rate",
                                (unsigned long long)planning->frequency,
                                (unsigned long long)(request->frequency ?: DEFAULT_FREQUENCY)));
}

static void planning_deinit(struct planning *planning)
{
    pmu_list_deinit(&planning->pmus);
}

struct error *event_plan_init(struct event_plan *plan, const char *root,
                              const struct record_request *request,
                              const struct perf_target *target)
{
    *plan = (struct event_plan){.is_system_wide = !target->tids.count};
    if (request->events.count > MAX_EVENTS)
        return error_create("%zu events are too many; ask for at most %d", request->events.count,
                            MAX_EVENTS);
    AUTO(planning_deinit)
    struct planning planning = {
        .plan = plan,
        .root = root,
        .request = request,
        .target = target,
        .frequency = request->frequency ?: DEFAULT_FREQUENCY,
        .rate_limit =
            proc_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0) ?: INT32_MAX,
    };
    if (planning.frequency > planning.rate_limit)
        planning.frequency = planning.rate_limit;
    pmu_list_read(root, &planning.pmus);
    TRY(settle_dummy(&planning));
    vector_for_each (name, &request->events)
        TRY(add_event(&planning, *name));
    if (record_request_follows_scheduler(request))
        TRY(sched_plan_add(plan, request, &(struct event_adder){add_event_as, &planning}));
    else if (!request->events.count)
        TRY(request->count_only ? add_default_counted(&planning) : add_default_sampled(&planning));
    /* Switches tell whose SPE records are whose. */
    plan->dummy.context_switch = plan->has_spe;
    announce_shortfalls(&planning);
    return NULL;
}

void event_plan_deinit(struct event_plan *plan)
{
    vector_for_each (event, &plan->events)
        planned_event_deinit(event);
    vector_deinit(&plan->events);
    string_list_deinit(&plan->notices);
}

bool event_plan_suits_any_cpu(const struct event_plan *plan, const struct perf_target *target)
{
    vector_for_each (event, &plan->events) {
        if (event->spec.encodings.count > 1 || event->cpus.count < target->all_cpus.count)
            return false;
    }
    return target->tids.count;
}
