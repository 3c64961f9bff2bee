/* What an object's symbols and relocations say of how to read its code. */
#pragma once

#include "host/annotate/disassembler.h"
#include "host/objects/object.h"
#include "shared/base/table.h"
#include "shared/base/vector.h"

struct code_map {
    struct object *object;
    VECTOR(struct code_mark {
        uint64_t address;
        struct code_mode mode;
        bool is_mapping; /* $a, $t, $x or $d, which holds until the next; not just a function */
    }) marks;
    struct table relocations; /* of a module: from an address to its symbol's name, perhaps "" */
};

void code_map_init(struct code_map *map, struct object *object);
void code_map_deinit(struct code_map *map);

/*
 * How to read `address`, in the function at `start`. Where no symbol tells ARM from Thumb, the
 * function's first words do.
 */
struct code_mode code_map_mode(const struct code_map *map, uint64_t start, uint64_t address);

/* The symbol that a module's loader would put into those bytes: "" if nameless, NULL if none. */
const char *code_map_relocation(const struct code_map *map, uint64_t address, size_t size);

/* False unless exactly one address has a symbol of that name, or of a clone of it. */
bool code_map_find_symbol(const struct code_map *map, const char *name, uint64_t *address);
