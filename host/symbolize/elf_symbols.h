/* The function symbols of an object, merged over all its files, with one name for each address. */
#pragma once

#include "host/base/string_pool.h"
#include "host/objects/object.h"

struct named_function {
    const char *name; /* demangled, or NULL */
    uint64_t start;
};

struct elf_symbols;

/* Names go into `pool`, which must outlive this. */
struct elf_symbols *elf_symbols_create(struct object *object, struct string_pool *pool);
void elf_symbols_destroy(struct elf_symbols *symbols);

bool elf_symbols_find(struct elf_symbols *symbols, uint64_t address, struct named_function *out);

/*
 * If several functions were folded into the one at `start`, the name of the one that DWARF calls
 * `described`, a string of the pool. Else NULL.
 */
const char *elf_symbols_folded_name(struct elf_symbols *symbols, uint64_t start,
                                    const char *described);

/* Where the last symbol that lies wholly before `address` ends, or 0. */
uint64_t elf_symbols_previous_end(const struct elf_symbols *symbols, uint64_t address);

/* The indirect function whose resolver is at `address`, or NULL. */
const char *elf_symbols_indirect_name(struct elf_symbols *symbols, uint64_t address);
