#include "host/base/quantity.h"

#include <string.h>

bool quantity_take_digits(const char **text, uint64_t *value)
{
    const char *start = *text;
    for (*value = 0; **text >= '0' && **text <= '9'; ++*text) {
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, **text - '0', value))
            return false;
    }
    return *text > start;
}

bool quantity_parse_size(const char *text, uint64_t *size)
{
    static const char suffixes[] = "kKmMgG";
    uint64_t value, scale = 1;
    bool valid = quantity_take_digits(&text, &value);
    const char *suffix = *text ? strchr(suffixes, *text) : NULL;
    if (suffix) {
        scale <<= 10 * (1 + (suffix - suffixes) / 2);
        text++;
    }
    return valid && !*text && !__builtin_mul_overflow(value, scale, size);
}
