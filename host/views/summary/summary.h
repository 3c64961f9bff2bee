/* How far to trust a profile: its losses, its cut stacks and its missing symbols. */
#pragma once

#include <stdio.h>

#include "host/output/json.h"
#include "host/profile/profile.h"

/* The few lines that end a recording, each problem with its remedy. */
void summary_print(const struct profile *profile, FILE *out);

/* Everything that is known about the recording and its files: `farstack info`. */
void info_print(const struct profile *profile, FILE *out);

enum info_files {
    INFO_ALL_FILES,
    INFO_SAMPLED_FILES, /* only those that are in a stack, each with its "remedy" */
};

/* What `info --json` prints, as the members of `root` or as a document. */
void info_put_json(const struct profile *profile, enum info_files choice, struct json root);
void info_print_json(const struct profile *profile, FILE *out);
