#include "shared/wire/message_type.h"

#include <string.h>

static const struct message_declaration declarations[MESSAGE_TYPE_COUNT] = {
    [MESSAGE_UNKNOWN] = {"unknown", LIFETIME_RECORDING, ""},
#define MESSAGE(type, name) [MESSAGE_##type] = {name, LIFETIME_NONE, ""},
#define FACT(type, name, lifetime, keys) [MESSAGE_##type] = {name, LIFETIME_##lifetime, keys},
#include "shared/wire/message_table.h"
};

const struct message_declaration *message_declaration(enum message_type type)
{
    return &declarations[type];
}

enum message_type message_type_named(const char *name, size_t length)
{
    for (enum message_type type = 0; length && type < MESSAGE_TYPE_COUNT; type++) {
        const char *known = declarations[type].name;
        if (*known == *name && strlen(known) == length && !memcmp(known, name, length))
            return type;
    }
    return MESSAGE_UNKNOWN;
}
