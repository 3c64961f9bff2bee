/* The facts that an agent would have sent about the device and the recording as a whole. */
#pragma once

#include "host/import/perf_header.h"
#include "shared/wire/fact.h"

/* "hello", "request" and "started"; and "image", with our own vDSO, if it may be the device's. */
void description_send(const struct perf_header *header, const struct fact_sink *sink,
                      struct identity *own_vdso);

/* Whether host name, kernel release and architecture are all this machine's. */
bool description_is_this_machine(const struct perf_header *header);
