/* What symbols tell the code analysis: where functions are, and what is ARM, Thumb or data. */
#pragma once

#include "host/objects/object.h"
#include "shared/base/table.h"

/* An object's symbols are read on its first lookup. A zeroed one is empty; NULL knows nothing. */
struct code_symbols {
    struct table by_object;
};

enum code_kind { CODE_UNKNOWN, CODE_PLAIN, CODE_THUMB, CODE_DATA };

struct code_symbol {
    uint64_t start, end; /* of the function, without the Thumb bit; both 0 if it is unknown */
    enum code_kind kind;
};

struct code_symbol code_symbols_find(struct code_symbols *symbols, struct object *object,
                                     uint64_t address);

void code_symbols_deinit(struct code_symbols *symbols);
