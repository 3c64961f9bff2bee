/* Turns an event's name into the attributes that select it, on each kind of CPU. */
#pragma once

#include <linux/perf_event.h>

#include "agent/perf/pmu.h"

/* The software event that never happens. */
#define DUMMY_EVENT_NAME "dummy"

/* An event as one PMU knows it. */
struct event_encoding {
    uint32_t type;
    uint64_t config[PMU_CONFIG_WORDS];
    id_list cpus; /* none: all */
};

struct event_spec {
    VECTOR(struct event_encoding) encodings; /* one for each cluster that has the event */
    bool user, kernel;                       /* the modes that were asked for, if any */
    bool only_in_kernel;                     /* it never happens in user mode */
    bool device_wide;                        /* it cannot be told apart by task */
    bool has_hidden_pmus;    /* sysfs does not show its clusters, so each CPU needs its own */
    bool is_assumed;         /* by its architected name, although a core need not have it */
    uint64_t spe_min_period; /* 0 unless it is Arm SPE */
    char *tracepoint;        /* "GROUP:NAME", or NULL */
    char *scale, *unit;      /* of a count, as sysfs gives them, or NULL */
};

/*
 * Parses a generic name, rHEX, a PMU's event by its bare name, PMU/TERMS/ or GROUP:TRACEPOINT,
 * optionally with "u" or "k" after a colon or the last slash. `root` is "" except in tests. Call
 * event_spec_deinit() whether or not this succeeds.
 */
struct error *event_spec_parse(struct event_spec *spec, const char *root, const pmu_list *pmus,
                               const char *text);
void event_spec_deinit(struct event_spec *spec);

/* Sets the attributes for `cpu`, or for any CPU if it is negative. False if it lacks the event. */
bool event_spec_select(const struct event_spec *spec, int cpu, struct perf_event_attr *attr);

/* Appends the names, without synonyms, of PERF_TYPE_HARDWARE, _SOFTWARE or _HW_CACHE. */
void event_spec_generic_names(uint32_t type, string_list *names);

/* Whether its periods are nanoseconds. */
bool event_spec_is_clock(const struct perf_event_attr *attr);
