/* Records with a phone's own simpleperf, which alone may sample an app that is only profileable. */
#pragma once

#include "host/device/android.h"
#include "shared/model/identity.h"

/* Returns once the time is up or a stop signal has come, with the perf.data written to `fd`. */
struct error *simpleperf_record(const struct android *phone, const struct record_request *request,
                                int fd);

/* An object_search's `fetch`, with the phone as its context. It also reads from inside an APK. */
struct error *simpleperf_fetch(void *phone, const struct identity *identity, const char *path,
                               int fd);
