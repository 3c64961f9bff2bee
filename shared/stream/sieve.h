/*
 * Decides which values may leave the device. Unwinding reads only return addresses and saved stack
 * addresses, so a value is kept only if it points into code or into the thread's own stack.
 */
#pragma once

#include "shared/model/address_space.h"
#include "shared/stream/word_scan.h"

struct sieve {
    const struct address_space *code;
    uint64_t code_version; /* differs whenever `code` does */
    uint64_t stack_start, stack_end;
    uint64_t address_mask; /* clears signature and tag bits */
};

static inline bool sieve_is_stack(const struct sieve *sieve, uint64_t address)
{
    /* The end is included, because it is the outermost frame's canonical frame address. */
    return address - sieve->stack_start <= sieve->stack_end - sieve->stack_start;
}

static inline const struct mapping *sieve_code_at(const struct sieve *sieve, uint64_t address)
{
    /* A call that is a mapping's last instruction returns to its end. */
    const struct mapping *mapping = address_space_next(sieve->code, address - 1);
    return mapping && mapping->start <= address ? mapping : NULL;
}

/* Like sieve_word(). `recent` starts zeroed, and avoids most searches within one snapshot. */
static inline uint64_t sieve_word_near(const struct sieve *sieve, uint64_t word,
                                       struct mapping *recent)
{
    enum { LOWEST_MAPPABLE = 4096 };
    uint64_t address = word & sieve->address_mask;
    if (address < LOWEST_MAPPABLE)
        return 0;
    if (sieve_is_stack(sieve, address) || mapping_contains(recent, address))
        return address;
    const struct mapping *code = sieve_code_at(sieve, address);
    if (!code)
        return 0;
    *recent = *code;
    return address;
}

/* The value without its signature and tag, or 0 if it is withheld. */
static inline uint64_t sieve_word(const struct sieve *sieve, uint64_t word)
{
    return sieve_word_near(sieve, word, &(struct mapping){0});
}

/* A quick first test: it passes every word that the sieve keeps, and few of the others. */
void sieve_make_filter(const struct sieve *sieve, struct word_filter *filter);

static inline bool sieve_equal(const struct sieve *a, const struct sieve *b)
{
    return a->code_version == b->code_version && a->stack_start == b->stack_start &&
           a->stack_end == b->stack_end && a->address_mask == b->address_mask;
}
