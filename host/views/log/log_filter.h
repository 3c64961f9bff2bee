/* Copies a log, and adds lines after each frame that can be named and after the kernel's code. */
#pragma once

#include <stdio.h>

#include "host/logs/log_namer.h"

struct log_filter {
    struct log_namer *namer;
    bool json, hides_inlined;
    FILE *out;
    struct warning_sink warnings;
};

/* The reader has been filled once. Every line is written before the next is waited for. */
struct error *log_filter_run(const struct log_filter *filter, struct line_reader *reader);
