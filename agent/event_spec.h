/* Turns an event's name into the attributes that select it. */
#pragma once

#include <linux/perf_event.h>

#include "shared/error.h"

/* NAME, or rHEX for a raw event, with ":u" for user mode only or ":k" for kernel mode only. */
struct error *event_spec_parse(const char *spec, struct perf_event_attr *attr);

/* Whether its periods are nanoseconds. */
bool event_spec_is_clock(const struct perf_event_attr *attr);
