/* Turns the samples that were taken as threads left the CPU into lengths of time. */
#pragma once

#include "host/profile/profile.h"

/*
 * To be called once, when all samples and scheduler records are there, and the frames are named. It
 * puts the records in order. If an event was sampled at every switch, it makes that event's samples
 * the waits that profile.h describes, which changes the number and the order of samples.
 */
void off_cpu_weigh(struct profile *profile);
