/* Copies samples to another profile with only the tables that they use, and without lines. */
#pragma once

#include "host/profile/profile.h"

/*
 * Appends the samples of `from`, from the `first` on. All frames in one function become one, with
 * no line. Both profiles are of one recording, so events keep their numbers.
 */
void condense_samples(struct profile *to, const struct profile *from, size_t first);
