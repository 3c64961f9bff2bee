/* A profile's stopped threads: crashes, and the threads of a core file or a hung process. */
#pragma once

#include "host/output/json.h"
#include "host/profile/profile.h"

/* Prints each crash with its stack, and then the other threads, with equal stacks as one. */
void stops_print(const struct profile *profile, FILE *out);

/* Says which files of those stacks lack symbols, and the remedy. */
void stops_print_lacking_files(const struct profile *profile, FILE *out);

/* Fills an array with the threads that crashed. */
void stops_put_crashes(const struct profile *profile, struct json array);

/* A document with "crashes", "threads" and "missing_files". */
void stops_print_json(const struct profile *profile, enum json_layout layout, FILE *out);
