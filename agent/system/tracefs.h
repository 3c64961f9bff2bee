/*
 * The kernel's tracepoints. Where tracefs is not mounted, an agent that has the right mounts it
 * where no other process sees it. `root` is "" except in tests.
 */
#pragma once

#include "shared/wire/protocol.h"

/* The ID of "GROUP:NAME". */
struct error *tracefs_id(const char *root, const char *tracepoint, uint64_t *id);

/* The description of its fields; the caller frees it. */
struct error *tracefs_format(const char *root, const char *tracepoint, char **format);

/* Whether somebody has defined it at run time, as a probe or a synthetic event. */
bool tracefs_is_dynamic(const char *root, const char *tracepoint);

/* Appends each one's "GROUP:NAME". */
struct error *tracefs_list(const char *root, string_list *names);
