/* The pre-shared key of a link, and its file: one line of "farstack-key-1 IDENTITY HEX". */
#pragma once

#include <stdint.h>

#include "shared/base/error.h"

enum { KEY_SIZE = 32, KEY_IDENTITY_MAX = 64 };

struct key {
    char identity[KEY_IDENTITY_MAX + 1]; /* not secret: it is sent in the clear */
    uint8_t secret[KEY_SIZE];
};

/* Fills `out` from the kernel's generator. */
struct error *random_bytes(void *out, size_t size);

/* A NULL identity gets a random one. */
struct error *key_generate(const char *identity, struct key *key);

/* The contents of the key's file. The caller frees them. */
char *key_format(const struct key *key);

/* "-" is standard input, of which one line is taken. A file that others can read is refused. */
struct error *key_load(const char *path, struct key *key);
