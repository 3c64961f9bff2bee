/* The options that fail a job whose profile cannot be trusted. */
#pragma once

#include "host/analysis/trust_gates.h"
#include "host/cli/options/options.h"

enum { STATUS_GATE_FAILED = 1, STATUS_GATE_UNDECIDED = 3 };

extern const struct option_group gate_group; /* struct gates */

/* 0, or one of the statuses above after a line on standard error that starts with `subject`. */
int gates_check(const struct gates *gates, const struct profile *profile, const char *subject);
