/* Bytes as hexadecimal text. */
#pragma once

#include <ctype.h>
#include <stddef.h>
#include <stdint.h>

/* Writes 2 * size lower-case digits and a terminator. */
static inline void hex_encode(const uint8_t *bytes, size_t size, char *out)
{
    for (size_t i = 0; i < size; i++) {
        *out++ = "0123456789abcdef"[bytes[i] >> 4];
        *out++ = "0123456789abcdef"[bytes[i] & 15];
    }
    *out = 0;
}

/* The number of bytes, or 0 unless all of `text` is pairs of digits that fit. */
static inline size_t hex_decode(const char *text, uint8_t *out, size_t capacity)
{
    size_t digits = 0;
    for (; text[digits]; digits++) {
        int c = tolower((unsigned char)text[digits]);
        if (!isxdigit(c) || digits / 2 == capacity)
            return 0;
        int value = c <= '9' ? c - '0' : c - 'a' + 10;
        out[digits / 2] = digits % 2 ? out[digits / 2] | value : value << 4;
    }
    return digits % 2 ? 0 : digits / 2;
}
