/* From the name that a linker sees to the one that the source has. */
#pragma once

#include "host/base/string_pool.h"

/*
 * Drops a version ("@@GLIBC_2.17") and the suffixes of a compiler's clones (".cold", ".isra.0"),
 * then demangles C++ and Rust, the latter without its hash. A name that does not demangle stays
 * mangled. The result belongs to `pool`.
 */
const char *demangle_symbol(struct string_pool *pool, const char *symbol);
