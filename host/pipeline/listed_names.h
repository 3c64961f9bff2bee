/* The names that came with a recording as "symbols" facts. Zeroed, it is empty. One thread. */
#pragma once

#include "host/base/string_pool.h"
#include "host/symbolize/span_map.h"
#include "shared/wire/symbols_fact.h"

struct name_list {
    const char *path;
    bool absolute, generated;
    uint64_t bias;
    uint32_t service;
    VECTOR(struct listed_symbol) symbols;
    struct span_map spans;
    size_t indexed; /* how many of the symbols `spans` has */
};

struct listed_names {
    struct string_pool strings;
    struct table by_path;
};

void listed_names_deinit(struct listed_names *names);

/* Takes any fact, and ignores all but "symbols". */
void listed_names_add_fact(struct listed_names *names, const struct message *fact);

/* Lists live as long as `names`. These two give NULL if there is none. */
struct name_list *listed_names_of(struct listed_names *names, const char *path);
struct name_list *listed_names_of_service(struct listed_names *names, uint32_t pid,
                                          uint64_t address);

/* `list` may be NULL. The symbol is valid until the next fact. */
const struct listed_symbol *name_list_find(struct name_list *list, uint64_t address);
