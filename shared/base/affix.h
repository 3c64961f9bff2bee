/* How a string begins and ends. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool has_prefix(const char *string, const char *prefix)
{
    return !strncmp(string, prefix, strlen(prefix));
}

static inline bool has_suffix(const char *string, const char *suffix)
{
    size_t length = strlen(string), suffix_length = strlen(suffix);
    return length >= suffix_length && !strcmp(string + length - suffix_length, suffix);
}
