/*
 * LLVM's demangler for C++, and libiberty's for D and Ada. They do not bound their work or their
 * output, and a short name can expand exponentially, so they run in a child process with a limit on
 * CPU time for each name. The child is forked on demand, and ends after an idle second.
 */
#pragma once

#include <stdbool.h>

#include "shared/base/buffer.h"

enum { MAX_MANGLED_SIZE = 64 * 1024, MAX_DEMANGLED_SIZE = 1024 * 1024 };

enum mangling { MANGLING_CXX = 1, MANGLING_D, MANGLING_ADA };

/* Replaces `out` with the demangled name, or returns false. Any thread may call it. */
bool isolated_demangle(enum mangling mangling, const char *mangled, struct buffer *out);
