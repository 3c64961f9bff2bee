/*
 * Makes EVENT_SCHED out of the scheduler's tracepoints and perf's switch records. A field is found
 * by its name in the kernel's own description. Only thread numbers, states and times are taken.
 * A zeroed reader is ready, and yields nothing until it is told what was recorded. One thread.
 */
#pragma once

#include "shared/base/table.h"
#include "shared/base/vector.h"
#include "shared/model/event.h"

struct sched_format;

struct sched_reader {
    bool has_switch_records; /* the user sets it if EVENT_SWITCH will come */

    VECTOR(struct sched_format *) formats;
    bool traces_switches;
    bool renumbered; /* the recorder is in a PID namespace, which tracepoints know nothing of */
    struct table local_by_global; /* tids, plus one */
};

void sched_reader_deinit(struct sched_reader *reader);

/*
 * Says that the samples of `event` are every hit of the tracepoint "GROUP:NAME". NULL if that is of
 * no use here, or the event is known already. The format is then given its fields.
 */
struct sched_format *sched_reader_add(struct sched_reader *reader, uint32_t event,
                                      const char *tracepoint);
void sched_format_add_field(struct sched_format *format, const char *name, uint64_t offset,
                            uint64_t size);

/* Whether it has every field that is needed. The samples of one that has not are passed over. */
bool sched_format_is_whole(const struct sched_format *format);

/* Delivers what any event tells of the scheduler: up to two events, and mostly none. */
void sched_reader_read(struct sched_reader *reader, const struct event *event,
                       const struct event_sink *sink);
