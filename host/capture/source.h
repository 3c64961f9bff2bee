/* Where a source of a recording, such as a capture, delivers what it holds. */
#pragma once

#include "shared/model/event.h"
#include "shared/wire/message.h"

/* Either function may be NULL. Both get the context of `events`. */
struct source_sink {
    struct event_sink events;
    void (*fact)(void *context, const struct message *fact);
};
