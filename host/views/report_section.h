/* One event's part of a report, between working it out and showing it. */
#pragma once

#include "host/views/report.h"

struct report_section {
    const struct sites *sites;
    const struct report_options *options; /* with its keys filled in */
    const struct profile_event *event;
    struct amount whole;
    uint64_t by_state[STATE_COUNT]; /* the weight of `whole` */
    uint64_t cut;                   /* samples whose stack does not reach its root */

    site_sums table;
    size_t hidden_rows; /* of the table, by the limit or the threshold */
    tree_rows tree;
};

static inline struct report_subject section_subject(const struct report_section *section,
                                                    uint32_t site, uint32_t group)
{
    const struct sites *sites = section->sites;
    return (struct report_subject){&sites->all.items[site],
                                   site_file(sites, &sites->all.items[site]),
                                   &sites->profile->threads.items[group]};
}

void section_print(const struct report_section *section, FILE *out);
void section_put_json(const struct report_section *section, struct json_object *events);
