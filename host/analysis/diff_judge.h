/* Gives each function of a diff its verdict, and the diff its outcome. */
#pragma once

#include "host/analysis/diff.h"

/* The functions' evidence must be complete. */
void diff_judge(struct diff *diff);
