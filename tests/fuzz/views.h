/* Shows a profile as the commands do, so that they meet whatever a parser has let through. */
#pragma once

#include <stdio.h>

#include "host/profile/profile.h"

/* A stream that discards what it gets. */
FILE *views_output(void);

/* `choice` picks one view and its options. */
void views_show(const struct profile *profile, uint8_t choice);

/* Requires that the profile can be stored, and then read back. */
void views_store(const struct profile *profile);
