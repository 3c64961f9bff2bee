/* Makes a diff: matches the captures' functions, sums their samples and judges the result. */
#pragma once

#include "host/analysis/diff.h"

/*
 * Takes over `captures`, of which each side has at least one. Their paths and profiles must outlive
 * the diff. Call diff_deinit() whether or not this succeeds.
 */
struct error *diff_build(struct diff *diff, diff_captures *captures,
                         const struct diff_options *options);
