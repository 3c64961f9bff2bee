/* What `record` does about an Android app that the agent may not sample. */
#pragma once

#include "host/cli/steps/record_result.h"

/* Whether the group's one device has refused its app for not being debuggable. */
bool simpleperf_recording_is_needed(const struct recorder_group *group);

/*
 * Records with the phone's simpleperf into OUTPUT.perf.data, and leaves the recorder with that
 * profile, or with an error.
 */
void simpleperf_recording_run(struct recorder *recorder);
