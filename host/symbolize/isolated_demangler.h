/*
 * LLVM's demangler for C++ and libiberty's for D. Neither bounds its work, and a short name can
 * expand exponentially, so they run in a child process with a limit on CPU time for each name. The
 * child is forked on demand, and ends after an idle second.
 */
#pragma once

#include <stdbool.h>

#include "shared/base/buffer.h"

enum { MAX_MANGLED_SIZE = 64 * 1024, MAX_DEMANGLED_SIZE = 1024 * 1024 };

/* Replaces `out` with the demangled name, or returns false. Any thread may call it. */
bool isolated_demangle(const char *mangled, struct buffer *out);
