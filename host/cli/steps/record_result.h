/* What `record` makes of its finished recorders: the summary, the merged capture, the status. */
#pragma once

#include "host/cli/steps/gates.h"
#include "host/session/recorder.h"

struct record_result {
    struct recorder *recorders; /* their errors are taken, and the first profile may grow */
    size_t count;
    const char *output;
    const struct gates *gates;
    bool json, open;
};

/* A device's failure comes first, then the command's status, then the gates. */
struct error *record_result_report(const struct record_result *result, int *status);
