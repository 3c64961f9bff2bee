/*
 * Follows every path from a point in some code, and visits each instruction once. A call may never
 * return, and may be followed by data or another function, so paths with fewer calls come first.
 */
#pragma once

#include "host/arch/backend.h"
#include "host/arch/code_path.h"
#include "shared/base/table.h"
#include "shared/base/vector.h"

enum path_event {
    PATH_GOES_ON,
    PATH_DEAD_END,
    PATH_CALLS,   /* the path's address is the return address */
    PATH_RETURNS, /* to the value of lr, perhaps by way of a linker's stub */
    PATH_JUMPS,   /* through a register: a tail call, or a computed goto */
    PATH_MEETS,   /* code that has been run already */
    PATH_ARRIVES, /* at the goal, and goes on from there */
    PATH_NONE_LEFT,
};

struct path_search;

struct instruction_set {
    struct convention convention;
    /* Runs one instruction. */
    enum path_event (*run)(struct path_search *search, struct code_path *path);
    /* Whether the instruction here is one that only prologues have, such as a save of lr. */
    bool (*is_prologue)(const struct code_place *place);
    /* Where the stack first moves in the prologue that has reached this place, as a distance. */
    int64_t (*prologue_start)(const struct code_place *place);
    /* Takes a path in the body of the function at `address` to its return. May be NULL. */
    bool (*unwind_by_table)(struct object *object, uint64_t address, struct code_path *path);
};

struct path_search {
    const struct instruction_set *set;
    const struct code_place *place;
    uint64_t goal;      /* or 0 */
    uint64_t low, high; /* paths end outside these */

    VECTOR(struct code_path) pending, after_calls;
    struct table visited;
    bool has_arrived;
};

void path_search_deinit(struct path_search *search);

/* Adds a copy of the path that goes on at `address`. */
struct code_path *path_search_fork(struct path_search *search, const struct code_path *path,
                                   uint64_t address);

/* Runs until something happens to a path. Never PATH_GOES_ON. */
enum path_event path_search_next(struct path_search *search, struct code_path *path);

/* Notes that these bytes are no code. */
void path_search_mark_data(struct path_search *search, uint64_t address, size_t size);

struct cursor path_search_bytes(const struct path_search *search, uint64_t address);
