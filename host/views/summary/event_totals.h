/* An event's total, as every view states it. */
#pragma once

#include "host/analysis/tally.h"
#include "host/output/json.h"

/* "1,000 samples, 1.00 s". The caller frees it, and makes it safe. */
char *event_describe(const struct profile_event *event, struct amount amount);

/* Appends an object to `events`, and returns it. */
struct json event_put_json(struct json object, const struct profile_event *event,
                           struct amount amount);

/* A part of an event's total, as KEY, KEY_samples and KEY_percent. */
void amount_put_json(struct json row, const char *key, struct amount amount, struct amount whole);
