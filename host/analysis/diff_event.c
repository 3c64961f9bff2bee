#include "host/analysis/diff_event.h"

/*
 * Returns the first event that passes the filter and has that name (any name if NULL), or else the
 * number of events.
 */
static uint32_t find_event(const struct profile *profile, const struct profile_filter *filter,
                           const char *name)
{
    vector_for_each (event, &profile->events) {
        if (filter_passes_event(filter, event) && (!name || !strcmp(event->name, name)))
            return event - profile->events.items;
    }
    return profile->events.count;
}

/* The first that all captures have, or NULL. Waits do not stand in for another event. */
static const char *common_event(const diff_captures *captures, const struct profile_filter *filter,
                                const struct warning_sink *warnings)
{
    const char *chosen = NULL;
    const struct profile *first = captures->items[0].profile;
    vector_for_each (event, &first->events) {
        if (!chosen && event->has_waits &&
            event != &first->events.items[find_event(first, filter, NULL)])
            continue;
        bool common = true;
        vector_for_each (capture, captures) {
            const struct profile *profile = capture->profile;
            common &= find_event(profile, filter, event->name) < profile->events.count;
        }
        if (common && chosen) {
            warning_emit(warnings, "only %s is compared; choose with --event", chosen);
            break;
        }
        chosen = common ? event->name : chosen;
    }
    return chosen;
}

void diff_choose_event(diff_captures *captures, const struct profile_filter *filter,
                       const struct warning_sink *warnings)
{
    const char *name = common_event(captures, filter, warnings);
    vector_for_each (capture, captures)
        capture->event = find_event(capture->profile, filter, name);
}
