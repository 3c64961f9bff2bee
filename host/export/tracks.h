/* The samples of one event by thread and time, for the exports that have a time line. */
#pragma once

#include "host/profile/profile.h"

/* The samples of one thread, under whatever names. Each CPU's idle task is a thread of its own. */
struct track {
    struct profile_thread thread; /* with its last names, none of them empty */
    struct row_reader *reader;
    size_t first, count; /* at least one, in order of time */
};

/* It points into itself, so it must not move. */
struct tracks {
    VECTOR(struct track) all; /* by pid and tid */
    struct row_list samples;
    struct row_reader reader;
};

/* Valid until the next call for any track. */
static inline const struct profile_sample *track_sample(const struct track *track, size_t index)
{
    return row_reader_at(track->reader, track->first + index);
}

void tracks_init(struct tracks *tracks, const struct profile *profile, uint32_t event);
void tracks_deinit(struct tracks *tracks);

/* The usual nanoseconds between two samples of a running thread; never 0. */
uint64_t tracks_interval(const struct tracks *tracks, const struct profile *profile);

/* Nanoseconds from the recording's start, and 0 before it. */
static inline uint64_t time_since(uint64_t start, uint64_t time)
{
    return time > start ? time - start : 0;
}
