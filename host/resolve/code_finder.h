/* Finds the file behind part of a finished profile, for a view that needs the code itself. */
#pragma once

#include "host/objects/object_store.h"
#include "host/profile/profile.h"

struct found_code {
    struct object_store *store;
    struct object *object; /* NULL for code that lies in no file */
};

struct code_finder {
    struct found_code any;
    /*
     * Made only of the user's own files: those under --symbols and its like, and this machine's if
     * the recording was made here. Nothing that a capture, a device or a server supplied.
     */
    struct found_code own;
};

/*
 * `inputs` are what the profile was read from: a capture may hold the file, or have been made on
 * this machine. The finder starts zeroed.
 */
struct error *code_finder_init(struct code_finder *finder, const struct object_search *search,
                               const char *const *inputs, size_t input_count,
                               const struct profile *profile, uint32_t file);
void code_finder_deinit(struct code_finder *finder);
