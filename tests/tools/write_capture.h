/* For the tools that make up a profile. */
#pragma once

#include "host/resolve/resolve.h"

static inline struct error *write_capture(const struct profile *profile, const char *path)
{
    AUTO(capture_writer_deinit) struct capture_writer writer;
    TRY(capture_writer_init(&writer, path));
    TRY(resolve_store(profile, 0, &writer));
    return capture_writer_publish(&writer, true);
}
