/* What a file is, whatever its path: its build ID, or else a hash of its code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The values are part of the wire and capture formats. */
enum identity_kind { IDENTITY_NONE, IDENTITY_BUILD_ID, IDENTITY_CODE_HASH };

enum { IDENTITY_MAX_SIZE = 32 };

/* Bytes past `size` are zero, so an identity can be hashed and compared whole. */
struct identity {
    uint8_t kind, size;
    uint8_t bytes[IDENTITY_MAX_SIZE];
};

struct identity_text {
    char text[2 * IDENTITY_MAX_SIZE + 1];
};

/* Keeps the first IDENTITY_MAX_SIZE bytes. No bytes, or an unknown kind, give IDENTITY_NONE. */
struct identity identity_make(enum identity_kind kind, const void *bytes, size_t size);

bool identity_equal(const struct identity *a, const struct identity *b);

/* Lower-case hexadecimal; "" for none. */
struct identity_text identity_format(const struct identity *identity);

/* The reverse of identity_format(); none if `text` is not hexadecimal. */
struct identity identity_parse(enum identity_kind kind, const char *text);
