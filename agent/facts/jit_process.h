/* A process that generates code, as seen by the readers of perf maps, jitdumps and GDB's list. */
#pragma once

#include <sys/stat.h>

#include "shared/base/clock.h"
#include "shared/wire/jit_fact.h"

/* Takes the place of a dex file in a process's memory. */
struct dex_sink {
    void (*note)(void *context, uint32_t pid, uint64_t start, uint64_t size);
    void *context;
};

/* What all the processes of a recording share. */
struct jit_shared {
    struct fact_sink sink;
    struct dex_sink dex; /* `note` may be NULL */
    uint64_t last_id;
    uint64_t bytes_left;
    unsigned descriptors_left;
};

enum { JIT_MAX_TROUBLES = 8 };

struct jit_process {
    struct jit_shared *shared;
    uint64_t id;
    uint32_t pid;
    uint32_t own_pid; /* in its own pid namespace */
    uid_t real_uid, effective_uid;
    uint64_t started; /* on CLOCK_MONOTONIC; older files are another program's */
    uint64_t bytes_spent;
    bool seen_alive;
    const char *troubles[JIT_MAX_TROUBLES]; /* the formats that have been reported */
};

/* Reads its pid, users and start from /proc. False, with nothing changed, if it is gone. */
bool jit_process_identify(struct jit_process *process);

/* Tells the host why names are missing, once for each format string. */
void jit_process_trouble(struct jit_process *process, const char *format, ...) PRINTF_LIKE(2, 3);

/* These two draw on the recording's shared limits, or report that a limit has been reached. */
bool jit_process_spend(struct jit_process *process, uint64_t bytes);
bool jit_process_may_keep_descriptor(struct jit_process *process);
void jit_process_close(struct jit_process *process, int *kept);

/*
 * Opens a regular file that belongs to the process's user or to root, without following a link.
 * Returns -1 for anything else.
 */
int jit_process_open(struct jit_process *process, int folder, const char *name);

/* Opens the regular file behind one of its mappings, or gives -1. */
struct jit_mapping;
int jit_process_open_mapped(struct jit_process *process, const struct jit_mapping *mapping);

/* File times come from a clock that lags by up to a tick. */
#define FILE_TIME_SLACK (20 * NS_PER_MS)

/* On CLOCK_MONOTONIC, a moment by which the file's last write had happened; 0 if before boot. */
uint64_t written_by(const struct stat *status);
