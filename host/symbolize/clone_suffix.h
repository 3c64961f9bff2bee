/* The suffixes that compilers and linkers give to the copies and the pieces of a function. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * The length of a symbol without them. With `has_dots`, the name may be of a language that joins
 * words with dots, so only hashes and suffixes like ".part.1" count: "Weather.cold" and "stub.1"
 * stay.
 */
size_t clone_suffix_stem(const char *symbol, size_t length, bool has_dots);
