/* `record --open`: a capture's HTML page, shown in the user's browser. */
#pragma once

#include "host/profile/profile.h"
#include "shared/base/error.h"

/*
 * Writes CAPTURE.html, and starts $BROWSER or xdg-open on it without waiting. An error says which
 * step failed.
 */
struct error *open_page(const struct profile *profile, const char *capture);
