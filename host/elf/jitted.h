/*
 * The files that `perf inject --jit` writes, one for each generated function. Depending on perf's
 * version they have no program header, or one that misses the code or the unwind tables, so only
 * their sections can be trusted. The offset of such a file's mapping is the address of its code.
 */
#pragma once

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

static inline bool jitted_is_path(const char *path)
{
    return !fnmatch("jitted-[0-9]*-[0-9]*.so", basename(path), 0);
}
