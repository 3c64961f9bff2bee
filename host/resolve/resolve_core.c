#include "host/resolve/resolve_core.h"

#include "host/core/core_source.h"

struct error *resolve_core(int fd, struct cursor head, const struct pipeline_options *options,
                           struct object_store *store, struct profile *out)
{
    profile_init(out);
    AUTO(pipeline_destroy_at) struct pipeline *pipeline = NULL;
    TRY(pipeline_create(options, store, out, &pipeline));
    struct source_sink sink = pipeline_sink(pipeline);
    TRY(core_source_run(fd, head, &sink, &options->warnings));
    return pipeline_finish(pipeline);
}
