/* Prints each Arm SPE record of an EVENT_AUX as one JSON object. docs/spe.md lists the keys. */
#pragma once

#include <stdio.h>

#include "shared/model/event.h"

void dump_spe(const struct event *event, FILE *out);
