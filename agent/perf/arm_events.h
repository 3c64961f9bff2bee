/*
 * The events that every ARM core numbers alike. Their names normally come from sysfs, which SELinux
 * hides from an Android app.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False if the architecture has no event of that name. */
bool arm_event_find(const char *name, uint64_t *number);
