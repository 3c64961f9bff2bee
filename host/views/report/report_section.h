/* One event's part of a report, computed and ready to print. */
#pragma once

#include "host/views/report/report.h"

struct report_section {
    const struct spots *spots;
    const struct report_options *options; /* with its keys filled in */
    const struct profile_event *event;
    struct amount whole;
    uint64_t by_state[STATE_COUNT]; /* the weight of `whole` */
    uint64_t cut;                   /* samples whose stack does not reach its root */

    spot_sums table;
    size_t hidden_rows; /* of the table, by the limit or the threshold */
    tree_rows tree;
};

static inline struct report_subject section_subject(const struct report_section *section,
                                                    uint32_t spot, uint32_t group)
{
    const struct spots *spots = section->spots;
    return (struct report_subject){&spots->all.items[spot],
                                   spot_file(spots, &spots->all.items[spot]),
                                   &spots->profile->threads.items[group]};
}

void section_print(const struct report_section *section, FILE *out);
void section_put_json(const struct report_section *section, struct json_object *events);
