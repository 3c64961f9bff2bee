/*
 * A capture may be resolved again on a machine that lacks some of the files that its stored profile
 * was made with. This keeps the new profile from being worse than the old one anywhere.
 */
#pragma once

#include "host/pipeline/pipeline.h"

/*
 * Gives `fresh` every stack and name that `old` has better, except for what `options` turned off.
 * Both must come from one capture. False, and nothing changes, if their samples differ.
 */
bool keep_best(struct profile *fresh, const struct profile *old,
               const struct pipeline_options *options);
