/* Weighs samples by one of their attributes, and tells them apart by more than their thread. */
#pragma once

#include "host/profile/profile.h"

/* What comes before an attribute's name in --sort and --weight. */
#define FIELD_PREFIX "field:"

enum { SPLIT_MAX_FIELDS = 4 };

/* What is to tell samples apart. The names are those of attributes. */
struct split_request {
    bool waits, cpu;
    const char *fields[SPLIT_MAX_FIELDS];
    size_t field_count;
};

/*
 * Makes each thread an item for each such state and waker, CPU or values of its samples, and fills
 * its `shared`. A field that no event has is an error.
 */
struct error *profile_split_threads(struct profile *profile, const struct split_request *request);

/*
 * Makes a numeric attribute the period of its samples, and the unit of their event. It removes the
 * events that lack it. A negative value, such as an error's number, weighs nothing, with a warning.
 */
struct error *profile_weigh_by(struct profile *profile, const char *field,
                               const struct warning_sink *warnings);
