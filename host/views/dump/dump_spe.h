/* Prints each Arm SPE record of an EVENT_AUX as a JSON object. See docs/reference/json.md. */
#pragma once

#include <stdio.h>

#include "shared/model/event.h"

void dump_spe(const struct event *event, FILE *out);
