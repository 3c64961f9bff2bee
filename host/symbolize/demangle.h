/* From the name that a linker sees to the one that the source has. Results belong to `pool`. */
#pragma once

#include "host/base/string_pool.h"

/* Android's loader has this before each of its symbols. So has glibc's __dl_iterate_phdr. */
#define ANDROID_LOADER_PREFIX "__dl_"

/*
 * Drops a version ("@@GLIBC_2.17") and the suffixes of a compiler's clones and pieces (".cold",
 * ".isra.0"), and demangles C++, Rust (without its hash), D, OCaml and Java. A linker's veneer
 * becomes "NAME@thunk". A name that does not demangle stays mangled.
 */
const char *demangle_symbol(struct string_pool *pool, const char *symbol);

/* The same for a name that may be a script's or Java's, where "Weather.cold" is no clone. */
const char *demangle_any_name(struct string_pool *pool, const char *name);

/* The same for a symbol that is known to be Ada's. Nothing in "parent__child" itself says so. */
const char *demangle_ada_symbol(struct string_pool *pool, const char *symbol);
