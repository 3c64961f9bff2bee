/* Makes a capture of an input's parts, with sound headers and checksums, and resolves it. */
#pragma once

#include "host/resolve/resolve.h"

/* Besides those of example.h: a stored profile without its checksum. */
enum { PART_PROFILE = 'P' };

/* The caller frees the path. */
char *capture_file_write(struct cursor parts);

/* Of a capture or a perf.data. `out` starts zeroed, and the caller releases it either way. */
bool capture_file_load(const char *path, size_t jobs, struct profile *out);

void capture_file_seal_profile(struct cursor unsealed, struct buffer *out);

/* The profile of those parts, without its checksum. */
void capture_file_put_profile(struct buffer *seed, struct cursor parts);
