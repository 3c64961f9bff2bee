/*
 * The "symbols" fact: names that come with a recording, for code whose file the host may not have.
 * A long list travels as several facts. docs/internals/protocol.md has the format.
 */
#pragma once

#include "shared/wire/fact.h"

struct symbols_fact {
    const char *path; /* as in the maps; "[kernel]", or "[NAME]" for a module */
    bool absolute;    /* addresses are those of run time, and not of link time */
    bool generated;   /* a JIT made the code */
    uint64_t bias;    /* a link-time address less its offset in the file */
    uint32_t service; /* the HongMeng service that runs the code, or 0 */
    struct buffer symbols;
};

struct listed_symbol {
    uint64_t start, size;
    const char *name;
};

/* Emits a fact whenever one is full. */
void symbols_fact_add(struct symbols_fact *list, const struct listed_symbol *symbol,
                      const struct fact_sink *sink);

/* Emits the rest, and releases the symbols. */
void symbols_fact_finish(struct symbols_fact *list, const struct fact_sink *sink);

/* Steps through the unpacked "symbols" of a fact. */
bool symbols_fact_next(struct cursor *symbols, struct listed_symbol *symbol);
