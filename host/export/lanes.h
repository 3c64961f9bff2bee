/* The samples of one event by thread and time, for the exports that have a time line. */
#pragma once

#include "host/profile/profile.h"

/* The samples of one thread, under whatever names. Each CPU's idle task is a thread of its own. */
struct lane {
    struct profile_thread thread; /* with its last names, none of them empty */
    struct row_reader *reader;
    size_t first, count; /* at least one, in order of time */
};

/* It points into itself, so it must not move. */
struct lanes {
    VECTOR(struct lane) all; /* by pid and tid */
    struct row_list samples;
    struct row_reader reader;
};

/* Valid until the next call for any lane. */
static inline const struct profile_sample *lane_sample(const struct lane *lane, size_t index)
{
    return row_reader_at(lane->reader, lane->first + index);
}

void lanes_init(struct lanes *lanes, const struct profile *profile, uint32_t event);
void lanes_deinit(struct lanes *lanes);

/* The usual nanoseconds between two samples of a running thread; never 0. */
uint64_t lanes_interval(const struct lanes *lanes, const struct profile *profile);

/* Nanoseconds from the recording's start, and 0 before it. */
static inline uint64_t time_since(uint64_t start, uint64_t time)
{
    return time > start ? time - start : 0;
}
