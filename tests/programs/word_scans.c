/*
 * Puts words whose answers are known through both forms of each scan, at every length and
 * alignment. Prints how many scans it made, and how many of them were wrong.
 */
#include <stdio.h>
#include <stdlib.h>

#include "shared/stream/word_scan.h"

enum { GRANULE = 1 << 16, RANGE_SIZE = 3 * GRANULE, MOST_BYTES = 8 * WORD_SCAN_MAX };

struct tally {
    unsigned scans, wrong;
};

static void expect(struct tally *tally, uint64_t expected, uint64_t vector, uint64_t scalar)
{
    tally->scans += 2;
    tally->wrong += (vector != expected) + (scalar != expected);
}

static void check_filter(struct tally *tally, unsigned word_size, size_t count, size_t misalignment)
{
    /* Two ranges lie above the bit at which a signed comparison would go wrong. */
    static const uint64_t wide[] = {0x400000, 0x7fffffff0000, 0xaaaa12340000, 0xffffdc210000};
    static const uint64_t narrow[] = {0x10000, 0x7fff0000, 0xb6f00000, 0xfffc0000};
    static const int offsets[] = {0, RANGE_SIZE - 1, -1, RANGE_SIZE}; /* in, in, out, out */
    const uint64_t *starts = word_size == 8 ? wide : narrow;
    struct word_filter filter;
    word_filter_init(&filter, (UINT64_C(1) << 48) - 1);
    for (unsigned range = 0; range < WORD_FILTER_RANGES; range++)
        word_filter_set(&filter, range, starts[range], starts[range] + RANGE_SIZE - 1);

    uint8_t bytes[MOST_BYTES + 8], *words = bytes + misalignment;
    uint64_t expected = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned place = random() % 4;
        uint64_t signature = (uint64_t)random() << 48;
        uint64_t word = (starts[random() % WORD_FILTER_RANGES] + offsets[place]) | signature;
        memcpy(words + i * word_size, &word, word_size);
        expected |= (uint64_t)(place < 2) << i;
    }
    expect(tally, expected, word_scan_filter(&filter, words, count, word_size),
           word_scan_filter_scalar(&filter, words, count, word_size));
}

static void check_tails(struct tally *tally, unsigned word_size, size_t count, size_t misalignment)
{
    uint8_t a[MOST_BYTES], bytes[MOST_BYTES + 8], *b = bytes + misalignment;
    size_t size = count * word_size;
    for (size_t i = 0; i < size; i++)
        a[i] = b[i] = random();
    expect(tally, size, word_scan_equal_tail(a, b, size, word_size),
           word_scan_equal_tail_scalar(a, b, size, word_size));
    for (size_t i = 0; i < size; i++) {
        b[i] ^= 1 << random() % 8;
        expect(tally, size - (i / word_size + 1) * word_size,
               word_scan_equal_tail(a, b, size, word_size),
               word_scan_equal_tail_scalar(a, b, size, word_size));
    }
}

int main(void)
{
    struct tally tally = {0};
    for (unsigned word_size = 4; word_size <= 8; word_size *= 2) {
        for (size_t count = 0; count <= WORD_SCAN_MAX; count++) {
            for (size_t misalignment = 0; misalignment < 8; misalignment++) {
                check_filter(&tally, word_size, count, misalignment);
                check_tails(&tally, word_size, count, misalignment);
            }
        }
    }
    printf("%u %u\n", tally.scans, tally.wrong);
    return 0;
}
