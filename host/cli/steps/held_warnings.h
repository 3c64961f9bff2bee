/*
 * Collects warnings from any thread while a full-screen view has the terminal. Each is shown once.
 */
#pragma once

#include <stdbool.h>

#include "host/base/string_pool.h"
#include "shared/base/error.h"

/* A zeroed struct prints warnings at once. Standard error's lock protects all fields. */
struct held_warnings {
    struct string_pool messages;
    size_t printed;
    bool holding;
};

void held_warnings_deinit(struct held_warnings *warnings);
struct warning_sink held_warnings_sink(struct held_warnings *warnings);

/* Ending the hold prints those that came during it. */
void held_warnings_hold(struct held_warnings *warnings, bool holding);

/* The newest that is held, with the number of others, or NULL. The caller frees it. */
char *held_warnings_summary(struct held_warnings *warnings);
