#include "shared/base/sort.h"

#include <stdint.h>

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

struct keyed {
    uint64_t key;
    size_t index;
};

static uint64_t key_at(const char *field)
{
    uint64_t key;
    memcpy(&key, field, sizeof(key));
    return key;
}

static void sort_by_digit(const struct keyed *from, struct keyed *to, size_t count, unsigned shift)
{
    size_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
}

/* `varying` has the bits in which some keys differ. */
static void sort_by_radix(char *items, size_t count, size_t size, size_t key_offset,
                          uint64_t varying)
{
    AUTO_FREE struct keyed *room = must_calloc(count, 2 * sizeof(*room));
    struct keyed *keys = room;
    for (size_t i = 0; i < count; i++)
        keys[i] = (struct keyed){key_at(items + i * size + key_offset), i};
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!((varying >> shift) % DIGITS))
            continue;
        struct keyed *other = keys == room ? room + count : room;
        sort_by_digit(keys, other, count, shift);
        keys = other;
    }
    AUTO_FREE char *unsorted = must_memdup(items, count * size);
    for (size_t i = 0; i < count; i++)
        memcpy(items + i * size, unsorted + keys[i].index * size, size);
}

void sort_by_key(void *items, size_t count, size_t size, size_t key_offset, tie_breaker *compare,
                 void *context)
{
    if (count < 2)
        return;
    const char *keys = (char *)items + key_offset;
    uint64_t varying = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        uint64_t before = key_at(keys + (i - 1) * size), key = key_at(keys + i * size);
        varying |= before ^ key;
        is_sorted &= before <= key;
    }
    if (!is_sorted)
        sort_by_radix(items, count, size, key_offset, varying);
    for (size_t start = 0, end = 1; end <= count; end++) {
        if (end < count && key_at(keys + end * size) == key_at(keys + start * size))
            continue;
        if (end - start > 1)
            qsort_r((char *)items + start * size, end - start, size, compare, context);
        start = end;
    }
}

int compare_uint64s(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

int compare_strings(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}
