/* Makes the fields of tracepoints the attributes of their samples. A zeroed one is ready. */
#pragma once

#include "host/profile/profile.h"
#include "shared/model/event.h"
#include "shared/perf/tracepoint_fields.h"

struct sample_fields {
    struct table by_event; /* to a tracepoint_field_list, in the order of the event's attributes */
};

void sample_fields_deinit(struct sample_fields *fields);

/* Call it after the fact has been applied to the profile. A format may come before its event. */
void sample_fields_add_fact(struct sample_fields *fields, struct profile *profile,
                            const struct message *fact);

/* Fills the attributes of the profile's row for this sample. */
void sample_fields_read(const struct sample_fields *fields, struct profile *profile,
                        const struct sample_event *sample, struct profile_sample *row);
