/* What symbols tell the code analysis: where functions are, and what is ARM, Thumb or data. */
#pragma once

#include "host/objects/object.h"
#include "shared/base/table.h"

/* An object's symbols are read on its first lookup. A zeroed one is empty; NULL knows nothing. */
struct landmarks {
    struct table by_object;
};

enum code_kind { CODE_UNKNOWN, CODE_PLAIN, CODE_THUMB, CODE_DATA };

struct landmark {
    uint64_t start, end; /* of the function, without the Thumb bit; both 0 if it is unknown */
    enum code_kind kind;
};

struct landmark landmarks_find(struct landmarks *landmarks, struct object *object,
                               uint64_t address);

void landmarks_deinit(struct landmarks *landmarks);
