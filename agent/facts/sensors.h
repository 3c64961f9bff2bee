/* CPU frequencies and temperatures, which explain why two runs of one program differ. */
#pragma once

#include "shared/wire/fact.h"

/* Emits a "sensors" fact, unless the device has none. */
void sensors_read(const struct fact_sink *sink);
