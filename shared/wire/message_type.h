/* The types of message, and what message_table.h declares of each. */
#pragma once

#include <stddef.h>

/* The values are not part of any format: a type travels as its name. */
enum message_type {
    MESSAGE_UNKNOWN, /* from a later release */
#define MESSAGE(type, ...) MESSAGE_##type,
#define FACT MESSAGE
#include "shared/wire/message_table.h"
#undef FACT
#undef MESSAGE
    MESSAGE_TYPE_COUNT
};

/* For how long samples may need a fact. */
enum fact_lifetime {
    LIFETIME_NONE,      /* it is not a fact */
    LIFETIME_MOMENT,    /* it tells of its own time, and names no code */
    LIFETIME_PROCESS,   /* until the process in its first key, and all forks of that, have ended */
    LIFETIME_RECORDING, /* until the recording ends */
    LIFETIME_BOOT,      /* it is about the kernel, and also holds for other recordings */
};

struct message_declaration {
    const char *name;
    enum fact_lifetime lifetime;
    const char *keys; /* of a fact, with spaces between them */
};

/* An unknown type lasts for the recording, since a name may depend on it. */
const struct message_declaration *message_declaration(enum message_type type);

enum message_type message_type_named(const char *name, size_t length);
