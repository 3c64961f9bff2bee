/*
 * Finds the bytecode within a mapping that is not executable. ART's interpreter keeps its place in
 * a register, which the sieve passes only if the agent knows that it points at bytecode.
 */
#pragma once

#include "agent/tasks/mapped_files.h"
#include "shared/base/table.h"
#include "shared/model/address_space.h"

/* A zeroed one is empty. One thread. */
struct mapped_dex {
    struct table archives; /* the dex files that each has, so that it is read once */
};

void mapped_dex_deinit(struct mapped_dex *known);

/*
 * Appends the parts of an EVENT_MAP that hold bytecode, with their files. One of MAP_BYTECODE is
 * the place of a dex in the process's memory.
 */
void mapped_dex_find(struct mapped_dex *known, struct mapped_files *files,
                     const struct event *mapping, mapping_list *out);
