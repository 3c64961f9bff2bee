/* From a capture or a perf.data to its profile, and back into a capture. */
#pragma once

#include "host/capture/capture_source.h"
#include "host/capture/capture_writer.h"
#include "host/pipeline/pipeline.h"

struct resolve_options {
    struct object_search search;
    struct pipeline_options pipeline;
};

/* So that a bad path, --kallsyms or --unwinder is found before a recording, and not after it. */
struct error *resolve_check_options(const struct pipeline_options *options,
                                    struct object_store *store);

/* In each of these, `out` starts zeroed and the caller releases it, whatever the result. */

/* Runs the whole capture through a new pipeline. */
struct error *resolve_source(struct capture_source *source, const struct pipeline_options *options,
                             struct object_store *store, struct profile *out);

/* The stored profile. With `again`, or if there is none, the capture is resolved in memory. */
struct error *resolve_load(const char *path, const struct resolve_options *options, bool again,
                           struct profile *out);

/*
 * Resolves `path` again, and writes the capture with its new profile to `output` atomically. Of a
 * perf.data, that capture holds only the profile. Without `output`, a capture is replaced, and
 * anything else gives PATH.fstk.
 */
struct error *resolve_rewrite(const char *path, const char *output,
                              const struct resolve_options *options, bool bundle,
                              struct profile *out);

struct error *resolve_store(const struct profile *profile, size_t jobs,
                            struct capture_writer *writer);
