/* Finds what a mistyped word was meant to be. */
#pragma once

#include <stddef.h>

/* Set `word`, offer each candidate, then read `best`. */
struct suggestion {
    const char *word;
    const char *best; /* the first of the nearest candidates, or NULL if none is near */
    size_t distance;
};

/* The candidate is borrowed. */
void suggestion_offer(struct suggestion *suggestion, const char *candidate);
