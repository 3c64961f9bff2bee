/* Warns of what, other than the code, may make the sides of a diff differ. */
#pragma once

#include "host/analysis/diff.h"

/* Adds to the diff's warnings. */
void diff_check_conditions(struct diff *diff);
