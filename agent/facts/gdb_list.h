/*
 * Follows the list of ELF images behind one __jit_debug_descriptor, in the plain form of GDB's JIT
 * interface or in Android's, which adds times and sequence locks. The process is never stopped.
 */
#pragma once

#include "agent/facts/gdb_descriptor.h"

/* Start with a zeroed struct, and set its first two fields. */
struct gdb_list {
    struct jit_process *process;
    struct gdb_descriptor descriptor;
    struct table entries; /* by their address in the process */
    uint64_t walks;
    uint64_t fingerprint; /* of the list as last seen whole */
    uint64_t seen_at;     /* when `entries` were last known to be all of it */
    bool is_behind;       /* the host has been told that later changes are not known */
    bool is_lively;       /* it has had entries, and does not say when they come */
};

void gdb_list_deinit(struct gdb_list *list);

/* Sends the images that came, and reports those that went. */
void gdb_list_poll(struct gdb_list *list);

/* For __dex_debug_descriptor, whose entries are dex files: reports their places to the dex sink. */
void gdb_list_poll_dex(struct gdb_list *list);

/* Tells the host that the list will not be read again. */
void gdb_list_finish(struct gdb_list *list);
