#include "host/logs/scan.h"

#include "shared/base/affix.h"

void scan_clean(const char *text, size_t size, struct buffer *out)
{
    out->size = 0;
    uint8_t *to = buffer_reserve(out, size + 1);
    const uint8_t *at = (const uint8_t *)text, *end = at + size;
    if (size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3))
        at += 3;
    for (; at < end; at++) {
        if (*at == '\033' && at + 1 < end && at[1] == '[') {
            for (at++; at + 1 < end && *++at < '@';)
                continue;
        } else {
            *to++ = *at < ' ' ? ' ' : *at;
        }
    }
    while (to > out->bytes && to[-1] == ' ')
        to--;
    *to = 0;
    out->size = to - out->bytes;
}

bool scan_word(const char **at, const char *word)
{
    if (**at != *word || !has_prefix(*at, word))
        return false;
    *at += strlen(word);
    return true;
}

bool scan_past(const char **at, const char *word)
{
    const char *found = strstr(*at, word);
    if (found)
        *at = found + strlen(word);
    return found;
}

bool scan_spaces(const char **at)
{
    const char *start = *at;
    while (**at == ' ')
        ++*at;
    return *at != start;
}

static unsigned digit_value(char digit)
{
    unsigned letter = (unsigned)(digit | ' ') - 'a';
    return digit >= '0' && digit <= '9' ? (unsigned)digit - '0' : letter < 6 ? letter + 10 : 16;
}

static bool scan_digits(const char **at, unsigned base, uint64_t *out)
{
    const char *next = *at;
    uint64_t value = 0;
    for (unsigned digit; (digit = digit_value(*next)) < base; next++) {
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    if (next == *at)
        return false;
    *at = next;
    *out = value;
    return true;
}

bool scan_hex(const char **at, uint64_t *out)
{
    return scan_digits(at, 16, out);
}

bool scan_decimal(const char **at, uint64_t *out)
{
    return scan_digits(at, 10, out);
}

bool scan_number(const char **at, uint64_t *out)
{
    const char *next = *at;
    if (!scan_digits(&next, scan_word(&next, "0x") ? 16 : 10, out))
        return false;
    *at = next;
    return true;
}

size_t scan_hex_length(const char *text)
{
    size_t length = 0;
    while (digit_value(text[length]) < 16)
        length++;
    return length;
}

bool scan_follows(const char *start, const char *at, const char *word)
{
    size_t length = strlen(word);
    return (size_t)(at - start) >= length && !memcmp(at - length, word, length);
}
