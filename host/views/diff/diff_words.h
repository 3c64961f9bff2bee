/* Phrases that all formats of a diff share. The caller frees each string, and escapes it. */
#pragma once

#include "host/output/text.h"
#include "host/views/diff/diff_view.h"

const char *diff_verdict_name(enum diff_verdict verdict);

/* "self" or "total": which measure gives the function its verdict. */
const char *diff_deciding_name(const struct diff_function *function);

struct short_text diff_value_text(const struct diff *diff, enum diff_side side, double value);

/* "+26.2%", "new" or "gone". */
struct short_text diff_growth_text(const double values[DIFF_SIDES]);

/* Of all its captures together. */
struct omissions diff_side_omissions(const struct diff *diff, enum diff_side side);

/* "cpu-clock: 20,000 samples, 20.0 s, in 3 captures". */
char *diff_describe_side(const struct diff *diff, enum diff_side side);

/* "self share grew from 10.00% to 12.62% (+26.2%)". */
char *diff_describe_growth(const struct diff *diff, const struct diff_function *function);

/* A sentence or two that opens with the outcome. */
char *diff_describe_outcome(const struct diff *diff);

/* How many functions at the top of the ranking cause the outcome. */
size_t diff_flagged(const struct diff *diff);

/* How many of them a layout shows. Untested ones count only if `all`. */
size_t diff_shown(const struct diff *diff, const struct diff_layout *layout, bool all);
