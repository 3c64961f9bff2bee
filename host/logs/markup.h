/* LLVM's symbolizer markup: earlier lines declare modules and mappings, and frames have addresses.
 */
#pragma once

#include "host/logs/logged_frame.h"
#include "shared/base/table.h"
#include "shared/base/vector.h"

struct markup_mapping {
    uint64_t start, size, module, link_address;
};

/* What one process has declared. A zeroed one is empty. */
struct markup {
    struct table modules; /* by their numbers */
    VECTOR(struct markup_mapping) mappings;
};

void markup_deinit(struct markup *markup);

/* Takes the declarations of a line, and fills a zeroed `out` if the line has a frame. */
bool markup_parse(struct markup *markup, const char *line, struct logged_frame *out);
