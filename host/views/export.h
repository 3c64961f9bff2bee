/* Profiles in the formats of other tools. To add one, write its function and list it in export.c.
 */
#pragma once

#include <stdio.h>

#include "host/profile/profile.h"
#include "shared/error.h"

struct export_options {
    uint32_t event; /* for a format that holds only one */
    bool by_period; /* weigh a stack by its periods, not by its samples */
    bool lines;     /* give each frame's source file and line */
    bool no_inline;
};

/* The caller checks `out` for write errors. */
typedef struct error *export_writer(const struct profile *profile,
                                    const struct export_options *options, FILE *out);

struct export_format {
    const char *name;
    export_writer *write;
    bool one_event;
};

struct error *export_format_find(const char *name, const struct export_format **out);

export_writer export_folded, export_perf_script;
export_writer export_html;
