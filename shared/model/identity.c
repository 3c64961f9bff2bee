#include "shared/model/identity.h"

#include <string.h>

#include "shared/base/hex.h"

struct identity identity_make(enum identity_kind kind, const void *bytes, size_t size)
{
    if (!size || (kind != IDENTITY_BUILD_ID && kind != IDENTITY_CODE_HASH))
        return (struct identity){0};
    struct identity identity = {kind, size < IDENTITY_MAX_SIZE ? size : IDENTITY_MAX_SIZE, {0}};
    memcpy(identity.bytes, bytes, identity.size);
    return identity;
}

bool identity_equal(const struct identity *a, const struct identity *b)
{
    return !memcmp(a, b, sizeof(*a));
}

struct identity_text identity_format(const struct identity *identity)
{
    struct identity_text out;
    hex_encode(identity->bytes, identity->size, out.text);
    return out;
}

struct identity identity_parse(enum identity_kind kind, const char *text)
{
    uint8_t bytes[IDENTITY_MAX_SIZE];
    return identity_make(kind, bytes, hex_decode(text, bytes, sizeof(bytes)));
}
