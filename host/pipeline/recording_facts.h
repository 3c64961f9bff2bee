/* Turns the facts that describe a recording as a whole into the profile's own description. */
#pragma once

#include "host/profile/profile.h"
#include "shared/wire/message.h"

struct recording_description {
    const char *target; /* in words */
    const char *url;
    bool is_local;
    const char *const *labels; /* KEY=VALUE; they win over the device's own */
    size_t label_count;
};

/* Fills in the "request" fact, which is a capture's first. */
void recording_facts_describe(const struct recording_description *description,
                              struct message_writer *request);

/* Fills in the "notice" fact of a recording that failed half-way. */
void recording_facts_ended_early(const struct error *error, struct message_writer *notice);

/* Takes any fact, and ignores those that do not describe the recording. */
void recording_facts_apply(struct profile *profile, const struct message *fact);
