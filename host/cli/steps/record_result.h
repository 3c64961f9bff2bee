/* What `record` makes of its finished recorders: the summary, the merged capture, the status. */
#pragma once

#include "host/cli/steps/gates.h"
#include "host/session/recorder_group.h"

struct record_result {
    struct recorder_group *group; /* its errors are taken, and its first profile may grow */
    const struct gates *gates;
    bool json, open;
};

/* A device's failure comes first, then the command's status, then the gates. */
struct error *record_result_report(const struct record_result *result, int *status);
