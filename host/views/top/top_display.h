/* `farstack top` as text: a whole screen, or one interval's tables for a pipe. */
#pragma once

#include "host/output/grid.h"
#include "host/views/top/top_browser.h"

struct top_status {
    const char *device, *target;
    uint64_t elapsed, span; /* nanoseconds since the start, and in the profile */
    uint64_t lost;
    bool reconnecting;
    const char *warning; /* the latest, or NULL */
};

/* Prints `height` lines, each with a newline and at most the terminal's width, which is not 0. */
void top_display_screen(struct top_browser *browser, const struct top_status *status,
                        const struct terminal *terminal, size_t height, FILE *out);

struct top_listing {
    size_t limit; /* rows for each event */
    bool by_total, no_inline, json;
    struct terminal terminal;
};

void top_display_listing(const struct profile *profile, const struct top_status *status,
                         const struct top_listing *listing, FILE *out);
