/* Names addresses in generated code. */
#pragma once

#include "host/symbolize/symbolizer.h"
#include "host/tasks/jit.h"

/*
 * Replaces `out` with what is known of an address for which jit_locate() gave `entry`. Its `start`
 * is a run-time address. The strings live as long as both `jit` and the symbolizer.
 */
void jit_name(const struct jit *jit, struct symbolizer *symbolizer, uint32_t entry,
              uint64_t address, struct source_frames *out);
