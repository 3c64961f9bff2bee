/* Tells where programs and threads begin, for the runtimes whose CFI does not say so. */
#pragma once

#include "host/arch/backend.h"
#include "shared/base/table.h"

/* A zeroed one is empty. */
struct entry_points {
    struct table by_object;
};

void entry_points_deinit(struct entry_points *entries);

/* Whether a frame at this place has no caller. */
bool entry_points_contain(struct entry_points *entries, const struct arch_backend *arch,
                          const struct code_place *place);
