/* Opens the FILE of a command, and tells by its content what it is. */
#pragma once

#include <stdint.h>

#include "shared/base/error.h"

#define PERF_MAGIC "PERFILE2"
enum { PERF_PIPE_HEADER_SIZE = 16 };

enum input_kind {
    INPUT_CAPTURE,
    INPUT_PERF_FILE,
    INPUT_PERF_PIPE, /* read on from where the descriptor is, which is just after the header */
};

struct input {
    int fd;
    int folder; /* of `perf record --threads` or `--kcore`, where `fd` is its file "data"; or -1 */
    const char *name; /* for messages */
    enum input_kind kind;
    bool is_named_file; /* and not a pipe */
};

/*
 * `path` may be "-", and must outlive the input. What cannot be read front to back, yet comes
 * through a pipe or gzip, is first copied to a nameless file in $TMPDIR or /var/tmp. Call
 * input_deinit() whether or not this succeeds.
 */
struct error *input_open(struct input *input, const char *path);
void input_deinit(struct input *input);

/* Whether `path` is a regular file that starts as a perf.data does, or a folder with one. */
bool input_is_perf_data(const char *path);
