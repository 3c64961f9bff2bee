/* From a core file to a profile that has its threads, and no samples. */
#pragma once

#include "host/pipeline/pipeline.h"

/* `head` is what has been read from `fd`. `out` starts zeroed, and the caller releases it. */
struct error *resolve_core(int fd, struct cursor head, const struct pipeline_options *options,
                           struct object_store *store, struct profile *out);
