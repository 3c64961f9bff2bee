#include "agent/perf/sched_plan.h"

#include "agent/perf/sched_tap.h"
#include "agent/system/tracefs.h"

struct error *sched_plan_settle(struct planned_event *event, const char *root)
{
    struct perf_event_attr *attr = &event->attr;
    attr->freq = false;
    attr->sample_period = 1;
    if (event->role == ROLE_SCHEDULER)
        attr->exclude_callchain_kernel = attr->exclude_callchain_user = true;
    if (attr->type != PERF_TYPE_TRACEPOINT)
        return NULL;
    TRY(tracefs_format(root, event->name, &event->format));
    if (!sched_tap_understands(event->name, event->format))
        return error_create("this kernel's %s lacks a field that is needed", event->name);
    return NULL;
}

/* Switch records go with an event that a pause disables, unlike those of tasks and maps. */
static struct error *add_switches(struct event_plan *plan, const struct event_adder *adder,
                                  const char *name, enum event_role role)
{
    TRY(adder->add(adder->context, name, role));
    plan->events.items[plan->events.count - 1].attr.context_switch = true;
    return NULL;
}

static void add_wakeups(struct event_plan *plan, const struct event_adder *adder, const char *name)
{
    AUTO_ERROR struct error *error = adder->add(adder->context, name, ROLE_SCHEDULER);
    if (error)
        vector_push(&plan->notices, must_format("wake-ups are missing: %s", error->message));
}

static struct error *add_off_cpu(struct event_plan *plan, const struct event_adder *adder)
{
    AUTO_ERROR struct error *untraced =
        add_switches(plan, adder, "sched:sched_switch", ROLE_OFF_CPU);
    if (!untraced) {
        add_wakeups(plan, adder, "sched:sched_waking");
        return NULL;
    }
    vector_push(&plan->notices,
                must_format("wakers are missing, and the wait for a CPU after a wake-up counts as "
                            "blocked: %s",
                            untraced->message));
    AUTO_ERROR struct error *uncounted =
        add_switches(plan, adder, "context-switches", ROLE_OFF_CPU);
    if (!uncounted)
        return NULL;
    vector_push(&plan->notices,
                must_format("time off the CPU has no stacks: %s", uncounted->message));
    return add_switches(plan, adder, DUMMY_EVENT_NAME, ROLE_OFF_CPU);
}

static struct error *add_scheduler(struct event_plan *plan, const struct event_adder *adder)
{
    TRY(adder->add(adder->context, "sched:sched_stat_runtime", ROLE_SCHEDULER));
    TRY(add_switches(plan, adder, "sched:sched_switch", ROLE_SCHEDULER));
    add_wakeups(plan, adder, "sched:sched_waking");
    add_wakeups(plan, adder, "sched:sched_wakeup_new");
    return NULL;
}

struct error *sched_plan_add(struct event_plan *plan, const struct record_request *request,
                             const struct event_adder *adder)
{
    if (request->cpus.count || (!request->off_cpu && !plan->is_system_wide))
        return error_create("cannot follow the scheduler for only a part of the device");
    plan->follows_scheduler = true;
    bool has_clock = false;
    vector_for_each (event, &plan->events)
        has_clock |= event_spec_is_clock(&event->attr);
    if (!has_clock)
        TRY(adder->add(adder->context, "cpu-clock", ROLE_MEASURE));
    return request->off_cpu ? add_off_cpu(plan, adder) : add_scheduler(plan, adder);
}
