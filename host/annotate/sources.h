/* The text of source files, read once each, from where they are on this machine. */
#pragma once

#include "host/annotate/source_access.h"
#include "shared/base/buffer.h"

struct source_file {
    char *recorded, *path; /* as the debug information has it, and as it was read */
    struct buffer text;
    VECTOR(char *) lines; /* empty if it could not be read */
    bool is_too_short;
};

/* Set the first three fields; the rest starts zeroed. */
struct sources {
    struct source_access access;  /* a path that begins with a map's OLD is tried under its NEW */
    uint64_t recorded_at;         /* nanoseconds since 1970, or 0 */
    struct warning_sink warnings; /* of a file that is missing, or has changed since then */
    VECTOR(struct source_file *) files;
};

void sources_deinit(struct sources *sources);

/* It lives as long as the sources. */
const struct source_file *sources_open(struct sources *sources, const char *path);

/* The line with its tabs expanded, or NULL. It may hold any other byte. The caller frees it. */
char *sources_line(struct sources *sources, const char *path, uint32_t line);
