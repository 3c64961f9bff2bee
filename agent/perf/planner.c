#include "agent/perf/planner.h"

#include "agent/perf/field_plan.h"
#include "agent/perf/perf_open.h"
#include "agent/perf/sched_plan.h"
#include "shared/base/clock.h"

static struct error *add_event(struct negotiation *negotiation, const char *name)
{
    return negotiation_add(negotiation, name, ROLE_MEASURE);
}

static struct error *add_default_sampled(struct negotiation *negotiation)
{
    AUTO_ERROR struct error *no_cycles = add_event(negotiation, "cycles");
    if (!no_cycles)
        return NULL;
    vector_push(&negotiation->plan->notices,
                must_strdup("this device cannot sample cycles; sampling cpu-clock"));
    return add_event(negotiation, "cpu-clock");
}

static struct error *add_default_counted(struct negotiation *negotiation)
{
    static const char *const names[] = {"context-switches", "cpu-migrations", "page-faults",
                                        "cycles",           "instructions",   "branches",
                                        "branch-misses"};
    TRY(add_event(negotiation, negotiation->target->tids.count ? "task-clock" : "cpu-clock"));
    AUTO_BUFFER struct buffer absent = {0};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        AUTO_ERROR struct error *error = add_event(negotiation, names[i]);
        if (error && perf_is_unsupported(error->errnum))
            buffer_printf(&absent, "%s%s", absent.size ? ", " : "", names[i]);
        else if (error)
            vector_push(&negotiation->plan->notices, must_strdup(error->message));
    }
    if (absent.size)
        vector_push(&negotiation->plan->notices,
                    must_format("cannot count %s: this device has no such counter; `farstack "
                                "list` shows those that it has",
                                buffer_string(&absent)));
    return NULL;
}

static void announce_shortfalls(const struct negotiation *negotiation)
{
    struct event_plan *plan = negotiation->plan;
    const struct record_request *request = negotiation->request;
    const char *measured = request->count_only ? "counted" : "sampled";
    bool kernel_missed = false, slowed = false;
    vector_for_each (event, &plan->events) {
        kernel_missed |= event->attr.exclude_kernel && !event->spec.user;
        slowed |=
            event->attr.freq && negotiation->frequency < (request->frequency ?: DEFAULT_FREQUENCY);
        AUTO_FREE char *cpus = id_list_format(&event->cpus);
        if (event->cpus.count < negotiation->target->cpus.count && !event->spec.device_wide)
            vector_push(&plan->notices, must_format("%s is %s only on CPUs %s: the others lack it",
                                                    event->name, measured, cpus));
        if (event->spec.is_assumed)
            vector_push(&plan->notices,
                        must_format("the device hides its list of events; if a core lacks %s, it "
                                    "reads as zero there",
                                    event->name));
        if (request->period && event_spec_is_clock(&event->attr) &&
            request->period < NS_PER_SECOND / negotiation->rate_limit)
            vector_push(&plan->notices,
                        must_format("the kernel will throttle %s to %llu Hz, the limit in "
                                    "kernel.perf_event_max_sample_rate; give a longer period",
                                    event->name, (unsigned long long)negotiation->rate_limit));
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
                                (unsigned long long)negotiation->frequency,
                                (unsigned long long)(request->frequency ?: DEFAULT_FREQUENCY)));
}

struct error *planner_make_plan(struct event_plan *plan, const char *root,
                                const struct record_request *request,
                                const struct perf_target *target)
{
    *plan = (struct event_plan){.is_system_wide = !target->tids.count};
    if (request->events.count > MAX_EVENTS)
        return error_create("%zu events are too many; ask for at most %d", request->events.count,
                            MAX_EVENTS);
    AUTO(negotiation_deinit) struct negotiation negotiation;
    TRY(negotiation_init(&negotiation, plan, root, request, target));
    vector_for_each (name, &request->events)
        TRY(add_event(&negotiation, *name));
    if (record_request_follows_scheduler(request))
        TRY(sched_plan_add(&negotiation));
    else if (!request->events.count)
        TRY(request->count_only ? add_default_counted(&negotiation)
                                : add_default_sampled(&negotiation));
    if (!request->count_only)
        field_plan_choose(&negotiation);
    /* Context switches show which thread each SPE record belongs to. */
    plan->dummy.context_switch = plan->has_spe;
    announce_shortfalls(&negotiation);
    return NULL;
}
