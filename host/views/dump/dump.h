/* Prints facts and events as JSON, one object on each line. */
#pragma once

#include <stdio.h>

#include "host/capture/source.h"

struct source_sink dump_sink(FILE *out);
