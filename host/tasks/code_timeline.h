/*
 * Which code held an address at a given time, where code comes and goes and the times of that are
 * known only roughly. Spans can be added between lookups, and both take about constant time. A
 * zeroed timeline is empty.
 */
#pragma once

#include "shared/base/table.h"
#include "shared/base/vector.h"
#include "shared/wire/fact.h"

struct code_span {
    uint64_t start, size;
    struct time_window came, went; /* `went` is set by code_timeline_end() */
    uint32_t value;                /* what a lookup yields; not 0 */
    uint32_t label;                /* spans of one label are as good as each other */
    bool polled; /* known to be there until it goes; if not, it can be replaced unannounced */
    bool late;   /* may have been there for long before it was announced */
};

struct code_link {
    uint32_t span, next;
};

struct code_timeline {
    VECTOR(struct code_span) spans;
    VECTOR(struct code_link) links;
    struct table buckets;
    uint32_t levels; /* a bit for each size of bucket that is in use */
};

void code_timeline_deinit(struct code_timeline *timeline);

/* Spans are numbered from 0, in the order of these calls. */
uint32_t code_timeline_add(struct code_timeline *timeline, struct code_span span);
void code_timeline_end(struct code_timeline *timeline, uint32_t span, struct time_window went);

struct code_match {
    uint32_t value; /* 0 if there is none, or if it is in doubt */
    bool in_doubt;  /* either of two could have been there */
};

struct code_match code_timeline_find(const struct code_timeline *timeline, uint64_t address,
                                     uint64_t time);
