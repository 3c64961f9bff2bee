/* Small recordings of perf, simpleperf and hiperf, as the parts that perf_fuzz.c takes. */
#pragma once

#include "shared/base/buffer.h"

enum perf_part {
    PART_ATTR = 'A',
    PART_FEATURE = 'F', /* its number in a byte, and its section */
    PART_RECORD = 'R',  /* 16 bits each of type and misc, and its body */
    PART_TRAILING = 'X',
};

/* Ends with NULL. */
extern void (*const perf_examples[])(struct buffer *parts);
