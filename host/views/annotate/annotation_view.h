/* An annotation as text, or as JSON. */
#pragma once

#include "host/annotate/annotation.h"
#include "host/annotate/sources.h"
#include "host/output/grid.h"

struct annotation_view {
    bool lines, instructions;
    size_t context; /* rows without samples that are kept around each that has some */
    struct terminal terminal;
    struct sources *sources;
};

void annotation_print(const struct annotation *annotation, const struct annotation_view *view,
                      FILE *out);

/* All sampled lines and all instructions, whatever the context. */
void annotation_print_json(const struct annotation *annotation, const struct annotation_view *view,
                           FILE *out);
