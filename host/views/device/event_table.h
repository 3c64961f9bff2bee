/* Shows a device's answer about its events. */
#pragma once

#include <stdio.h>

#include "shared/wire/message.h"

/* `pattern` is part of a name, a glob, a kind, or NULL for all. Returns how many events match. */
size_t event_table_print(const struct message *answer, const char *pattern, bool json, FILE *out);
