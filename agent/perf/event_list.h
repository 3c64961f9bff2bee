/* The events that this device has, as far as the kernel will open them for this user. */
#pragma once

#include "shared/wire/message.h"

/* Adds "events", "pmus" and "notices" to an answer. `root` is "" except in tests. */
void event_list_describe(const char *root, struct message_writer *answer);
