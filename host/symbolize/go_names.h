/* Names from Go's own table, and the one spelling that a Go function has whatever named it. */
#pragma once

#include "host/base/string_pool.h"
#include "host/objects/go_table.h"
#include "host/symbolize/source_frame.h"

/* The name without the suffix of a calling convention, such as ".abi0". It belongs to `pool`. */
const char *go_name(struct string_pool *pool, const char *symbol);

/* Replaces `out` with the function, and with `lines` its inlined calls and their positions. */
void go_names_find(const struct go_function *function, uint64_t address, bool lines,
                   struct string_pool *pool, struct source_frames *out);
