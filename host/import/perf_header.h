/*
 * What a perf.data says outside its data: its events and its feature sections. The file form has
 * them at fixed places, and the pipe form sends them as records. A zeroed header is a pipe's.
 */
#pragma once

#include "host/base/string_pool.h"
#include "host/import/input.h"
#include "host/import/record_reader.h"
#include "shared/base/file.h"
#include "shared/perf/perf_record.h"

enum recorder_tool { TOOL_PERF, TOOL_SIMPLEPERF, TOOL_HIPERF };

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_RELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_CPUS = 7,
    FEATURE_CPU_MODEL = 8,
    FEATURE_COMMAND = 11,
    FEATURE_EVENTS = 12,
    FEATURE_FOLDER_FORMAT = 24,
    FEATURE_SIMPLEPERF_FILES = 128,
    FEATURE_SIMPLEPERF_META = 129,
    FEATURE_SIMPLEPERF_FILES2 = 132,
    FEATURE_SIMPLEPERF_FIRST_MAPS = 134,
    FEATURE_HIPERF_SYMBOLS = 192,
    FEATURE_HIPERF_STACKS = 197,
    FEATURE_COUNT = 256,
};

struct recorded_event {
    struct perf_event_attr attr;
    struct perf_layout layout;
    const char *name; /* or NULL */
    bool is_off_cpu;  /* made by `perf record --off-cpu` */
    uint32_t index;   /* among those that can have samples */
};

struct perf_header {
    enum recorder_tool tool;
    enum arch arch; /* the kernel's; it stays unknown if a file has lost its features */
    struct file_span data, first_maps;
    bool unfinished;    /* the recorder never wrote the data's size */
    bool lost_features; /* some lie past the end of the file */
    VECTOR(struct recorded_event) events;
    struct table event_by_id;
    struct buffer features[FEATURE_COUNT];
    struct string_pool strings;
};

struct error *perf_header_read(struct perf_header *header, const struct input *input);
void perf_header_deinit(struct perf_header *header);

/* Takes any record, and says whether it was one that belongs to the header. */
bool perf_header_add_record(struct perf_header *header, struct raw_record *record);

/* Call this once all of the header is in. It refuses what cannot be imported. */
struct error *perf_header_settle(struct perf_header *header, const struct input *input);

/* NULL if no event has that ID. */
struct recorded_event *perf_header_event(const struct perf_header *header, uint64_t id);

static inline struct cursor perf_header_feature(const struct perf_header *header, enum feature id)
{
    return cursor_over(header->features[id].bytes, header->features[id].size);
}

/* A length and that many bytes, which hold a terminated string; "" on failure. */
const char *perf_header_string(struct cursor *cursor);

/* A feature that is one string; "" if it is absent. */
const char *perf_header_text(const struct perf_header *header, enum feature id);

/* A value of simpleperf's meta information; "" if it is absent. */
const char *perf_header_meta(const struct perf_header *header, const char *key);
