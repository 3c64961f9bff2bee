#include "shared/model/identity.h"

#include <string.h>

#include "shared/base/hex.h"

enum { TAG_MEASURED = 0x80 };

_Static_assert(sizeof(struct fingerprint) == 48 && sizeof(struct identity) == 88, "no padding");

struct identity identity_make(enum identity_kind kind, const void *bytes, size_t size)
{
    if (!size || (kind != IDENTITY_BUILD_ID && kind != IDENTITY_CODE_HASH))
        return (struct identity){0};
    struct identity identity = {.kind = kind,
                                .size = size < IDENTITY_MAX_SIZE ? size : IDENTITY_MAX_SIZE};
    memcpy(identity.bytes, bytes, identity.size);
    return identity;
}

bool identity_equal(const struct identity *a, const struct identity *b)
{
    return !memcmp(a, b, sizeof(*a));
}

struct identity identity_label(const struct identity *identity)
{
    return identity_make(identity->kind, identity->bytes, identity->size);
}

bool identity_same_code(const struct identity *a, const struct identity *b)
{
    const struct fingerprint *ours = &a->fingerprint, *theirs = &b->fingerprint;
    return !memcmp(a, b, offsetof(struct identity, fingerprint)) &&
           (!identity_is_measured(a) || !identity_is_measured(b) ||
            (ours->code_address == theirs->code_address && ours->code == theirs->code));
}

struct packed_identity identity_pack(const struct identity *identity)
{
    size_t lead = identity_is_measured(identity) ? sizeof(struct fingerprint) : 0;
    struct packed_identity out = {.tag = identity->kind | (lead ? TAG_MEASURED : 0),
                                  .size = lead + identity->size};
    memcpy(out.bytes, &identity->fingerprint, lead);
    memcpy(out.bytes + lead, identity->bytes, identity->size);
    return out;
}

struct identity identity_unpack(uint8_t tag, const uint8_t *bytes, size_t size)
{
    if (!(tag & TAG_MEASURED))
        return identity_make(tag, bytes, size);
    struct fingerprint fingerprint;
    if (size < sizeof(fingerprint))
        return (struct identity){0};
    memcpy(&fingerprint, bytes, sizeof(fingerprint));
    struct identity identity =
        identity_make(tag & ~TAG_MEASURED, bytes + sizeof(fingerprint), size - sizeof(fingerprint));
    if (identity.kind && fingerprint.code_size)
        identity.fingerprint = fingerprint;
    return identity;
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
