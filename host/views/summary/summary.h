/* How far to trust a profile: its losses, its cut stacks and its missing symbols. */
#pragma once

#include <json-c/json.h>
#include <stdio.h>

#include "host/profile/profile.h"

/* The few lines that end a recording, each problem with its remedy. */
void summary_print(const struct profile *profile, FILE *out);

/* Everything that is known about the recording and its files: `farstack info`. */
void info_print(const struct profile *profile, FILE *out);

/* The object of `info --json` and `record --json`, for json_print() in json.h. */
struct json_object *info_json(const struct profile *profile);
