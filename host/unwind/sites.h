/*
 * The rule cache. A site is one exact pc in one file, with its rule, worked out once. Sites are
 * keyed by file and offset, so processes share them. One thread.
 */
#pragma once

#include "host/tasks/jit.h"
#include "host/tasks/tasks.h"
#include "host/unwind/cfi.h"
#include "host/unwind/entry_points.h"

/* It lives as long as the cache. */
struct site {
    uint32_t frame; /* the user's own; 0 at first */
    /* The address follows a call, and the byte before it names the function. */
    bool is_return;
    enum { ENTRY_UNASKED, ENTRY_YES, ENTRY_NO } is_entry : 8;
    uint8_t child_stack_register; /* as struct unwind_arch has it */
    struct rule rule;

    const struct code_file *file; /* NULL outside all known code */
    uint32_t jit_entry;           /* or JIT_ENTRY_NONE */
    uint64_t runtime_address;     /* where it was first seen, without mode bits */
    uint32_t first_pid;           /* and by whom, and when */
    uint64_t first_time;
    /* Without the code there is no object, and the address is an offset in the file. */
    struct code_place place;
};

enum { RECENT_SITES = 1 << 13 };

struct sites {
    struct jit *jit;
    struct cfi cfi;
    struct entry_points entries;
    struct landmarks landmarks;
    VECTOR(struct site *) all;
    VECTOR(struct table) by_file; /* the first is for addresses outside all code */
    struct table by_jit_entry;
    /* By run-time address, for as long as a process's code stands still. */
    struct recent_site {
        uint64_t address, code_version;
        struct site *site;
    } recent[RECENT_SITES];
};

/* Where and when addresses are looked up. */
struct site_scope {
    const struct unwind_arch *arch; /* NULL if there are no rules for it */
    const struct process *process;
    uint64_t time;
};

struct sites *sites_create(struct jit *jit);
void sites_destroy(struct sites *sites);

struct site *sites_find_slowly(struct sites *sites, const struct site_scope *scope,
                               uint64_t address, bool is_return);

static inline struct recent_site *sites_recent(struct sites *sites, uint64_t address)
{
    return &sites->recent[address * 0x9e3779b97f4a7c15ULL >> 32 & (RECENT_SITES - 1)];
}

/* NULL for a return address outside all known code. */
static inline struct site *sites_find(struct sites *sites, const struct site_scope *scope,
                                      uint64_t address, bool is_return)
{
    const struct recent_site *recent = sites_recent(sites, address);
    if (recent->address == address &&
        recent->code_version == (scope->process->code_version << 1 | is_return))
        return recent->site;
    return sites_find_slowly(sites, scope, address, is_return);
}

/* Whether a frame here has no caller, whatever its rule says. */
bool sites_is_entry(struct sites *sites, const struct unwind_arch *arch, struct site *site);
