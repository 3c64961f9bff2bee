/* Finds the file behind part of a finished profile, for a view that needs the code itself. */
#pragma once

#include "host/objects/object_store.h"
#include "host/profile/profile.h"

/*
 * `inputs` are what the profile was read from: a capture may hold the file, or have been made on
 * this machine. `*object` belongs to `*store`, and is NULL for code that lies in no file.
 */
struct error *code_finder_open(const struct object_search *search, const char *const *inputs,
                               size_t input_count, const struct profile *profile, uint32_t file,
                               struct object_store **store, struct object **object);
