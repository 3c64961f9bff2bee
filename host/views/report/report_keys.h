/* The sort keys that distinguish a report's rows, and how each is shown. */
#pragma once

#include "host/analysis/locations.h"
#include "host/analysis/thread_groups.h"
#include "host/output/grid.h"
#include "host/output/json.h"
#include "host/profile/fields.h"

struct report_subject {
    const struct location *location;
    const struct profile_file *file;
    const struct profile_thread *thread;
};

struct report_key {
    const char *name, *title;
    unsigned location_grain, thread_grain;
    void (*add_cell)(struct grid *grid, const struct report_subject *subject);
    void (*put_json)(struct json row, const struct report_subject *subject);
};

enum { REPORT_KEY_COUNT = 11 };

struct report_keys {
    const struct report_key *items[REPORT_KEY_COUNT + SPLIT_MAX_FIELDS];
    size_t count;
    char fields[SPLIT_MAX_FIELDS][64]; /* the NAME of each key "field:NAME" */
    size_t field_count;
};

/* From names with commas between them. */
struct error *report_keys_parse(const char *text, struct report_keys *out);

/* The file, then the function. */
struct report_keys report_keys_default(void);

const char *report_keys_title(const struct report_keys *keys, size_t index);

/* What profile_split_threads() must do before a profile is shown with them. It points into them. */
struct split_request report_keys_split(const struct report_keys *keys);

/* For struct selection: threads that the keys do not tell apart share a group. The caller frees. */
uint32_t *report_keys_group_threads(const struct report_keys *keys, const struct profile *profile);
