/* What the code at a link-time address says of how a backtrace came to have it. */
#pragma once

#include "host/objects/object.h"

enum call_evidence { CALL_UNKNOWN, CALL_FOUND, CALL_ABSENT };

/* Whether a call ends just before `address`. */
enum call_evidence call_before(struct object *object, uint64_t address);

/* The same for an address that a log's writer has moved back into the call. */
enum call_evidence call_around(struct object *object, uint64_t address);

/* Whether a signal's handler returns to `address`. */
bool is_signal_return(struct object *object, uint64_t address);
