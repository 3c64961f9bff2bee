/* Detects that two paths name the same file. */
#pragma once

#include "shared/base/error.h"

/* False if either does not exist. */
bool paths_are_one_file(const char *a, const char *b);

/* `output` may be NULL. */
struct error *check_output_is_not(const char *output, const char *input);
