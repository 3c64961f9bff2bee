/* Writes a file so that a failure leaves what was there before. */
#pragma once

#include <stdio.h>

#include "host/base/draft.h"
#include "shared/base/error.h"

struct output_file {
    FILE *stream;
    const char *name;
    char *target;       /* NULL where the stream is written directly */
    struct draft draft; /* only with a target */
};

/* NULL and "-" mean standard output. Pipes and devices are written directly. `path` is borrowed. */
struct error *output_file_open(struct output_file *file, const char *path);

/* Reports any write that failed, and otherwise puts the file in its place. */
struct error *output_file_commit(struct output_file *file);

/* Discards what was not committed. Also takes a zeroed file. */
void output_file_deinit(struct output_file *file);
