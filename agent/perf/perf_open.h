/* perf_event_open(2), and what its refusals mean. */
#pragma once

#include <linux/perf_event.h>

#include "shared/base/error.h"

enum { ALL_TASKS = -1, THIS_TASK = 0, ANY_CPU = -1 };

/* A descriptor, or -1 with errno set. */
int perf_open(const struct perf_event_attr *attr, int tid, int cpu);

/* 0 if it would open, or the errno. */
int perf_probe(const struct perf_event_attr *attr, int tid, int cpu);

/* Whether the errno says that the event does not exist, or cannot sample, on that CPU. */
bool perf_is_unsupported(int errnum);
bool perf_is_denied(int errnum);

/* The cause and the remedy for a failure to open the event `name` for `tid`. */
struct error *perf_explain(int errnum, const char *name, const struct perf_event_attr *attr,
                           int tid);

/* Returns "kernel.perf_event_paranoid is N; REMEDY" for a needed `level`. The caller frees it. */
char *perf_paranoia_advice(int level);
