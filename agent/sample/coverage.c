#include "agent/sample/coverage.h"

#include <sys/param.h>

#include "shared/base/clock.h"

enum { LEAST_MISSING_PERCENT = 10, LEAST_MISSING_SAMPLES = 20 };

void coverage_deliver(void *context, const struct event *event)
{
    struct coverage *coverage = context;
    if (event->type == EVENT_SAMPLE && !event->sample.event) {
        coverage->samples++;
        coverage->sampled += event->sample.period;
    }
    coverage->exits += event->type == EVENT_EXIT;
    coverage->next.deliver(coverage->next.context, event);
}

static double period_of(const struct coverage *coverage, const struct perf_event_attr *attr)
{
    if (!attr->freq)
        return attr->sample_period;
    if (event_spec_is_clock(attr))
        return (double)NS_PER_SECOND / attr->sample_freq;
    return (double)coverage->sampled / MAX(coverage->samples, 1);
}

char *coverage_explain_short_lives(const struct coverage *coverage,
                                   const struct perf_events *events)
{
    const struct planned_event *first = &events->plan.events.items[0];
    if (events->plan.is_system_wide || first->spec.spe_min_period)
        return NULL;
    uint64_t counted = 0;
    vector_for_each (descriptor, &events->descriptors) {
        if (!descriptor->event)
            counted += perf_descriptor_read(descriptor).value;
    }
    double period = period_of(coverage, &first->attr);
    double missing = MIN((double)counted - coverage->sampled, coverage->exits * (period - 1));
    if (missing < LEAST_MISSING_SAMPLES * period ||
        100 * missing <= (double)LEAST_MISSING_PERCENT * counted)
        return NULL;
    return must_format("up to %.0f%% of the periods of %s were skipped, because %llu threads ended "
                       "in the middle of one; record with -a, which samples by CPU, or at a higher "
                       "rate",
                       100 * missing / counted, first->name, (unsigned long long)coverage->exits);
}
