/*
 * How much equal runs may differ, beyond what the captures of one side show. Cache contention,
 * the layout of memory and interrupts move a function by points of the whole, for a whole run, and
 * more samples do not average that out. The evidence is how far the other functions have moved.
 */
#pragma once

#include "host/analysis/diff.h"

struct diff_noise {
    const struct diff *diff;
    /* The heaviest functions that have enough samples of their own on both sides. */
    VECTOR(const struct diff_function *) witnesses;
    double kernel_growth; /* of the share of all kernel code */
};

void diff_noise_init(struct diff_noise *noise, const struct diff *diff);
void diff_noise_deinit(struct diff_noise *noise);

/* By how much the measure's value must pass the gate's limit for the code to be blamed. */
double diff_noise_margin(const struct diff_noise *noise, const struct diff_function *function,
                         const struct diff_measure *measure);
