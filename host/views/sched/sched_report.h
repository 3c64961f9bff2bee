/* Shows a scheduler analysis. The caller checks `out` for write errors. */
#pragma once

#include "host/analysis/sched_analysis.h"
#include "host/output/grid.h"

void sched_print_text(const struct sched_analysis *analysis, bool show_threads,
                      const struct terminal *terminal, FILE *out);
void sched_print_json(const struct sched_analysis *analysis, FILE *out);
