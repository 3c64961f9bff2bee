/* The special handling that the event of Arm's Statistical Profiling Extension needs. */
#pragma once

#include "agent/perf/event_spec.h"

enum { SPE_DEFAULT_PERIOD = 65536 };

/* Whether it is "arm_spe", which stands for all of a device's SPE PMUs, or the name of one. */
bool spe_event_is_named(const char *name);

/* Fills in the encodings and `spe_min_period`. The terms override the defaults. */
struct error *spe_event_parse(struct event_spec *spec, const pmu_list *pmus, const char *name,
                              const char *terms);

/* The period nearest to `wanted`, or to the default if that is 0, that the hardware can count. */
uint64_t spe_event_period(const struct event_spec *spec, uint64_t wanted);
