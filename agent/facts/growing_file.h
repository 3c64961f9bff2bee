/* Reads a file incrementally as a process appends to it, or rewrites it from the start. */
#pragma once

#include "agent/facts/jit_process.h"

struct growing_file {
    int fd; /* -1 for none */
    struct stat status;
    uint64_t offset;        /* how much has been dealt with */
    uint64_t tail_hash;     /* of the last bytes before `offset` */
    uint64_t looked_at;     /* when it was last checked, even if it did not exist */
    uint64_t size_seen;     /* at that check */
    struct jit_write write; /* the latest; its source is the owner's to set */
    bool is_abandoned;      /* a bound was reached, and the host has been told */
};

/* Takes over `fd`, unless that is -1, in place of the present file. */
void growing_file_adopt(struct growing_file *file, struct jit_process *process, int fd);

/*
 * Whether the process has written something new, no later than `limit`. The offset returns to 0 if
 * the file was rewritten, and skips what an earlier process with that pid wrote.
 */
bool growing_file_check(struct growing_file *file, struct jit_process *process, const char *name,
                        uint64_t limit);

/* Replaces `out` with up to FACT_PIECE_SIZE bytes from the offset on. False if there are none. */
bool growing_file_peek(const struct growing_file *file, struct buffer *out);
void growing_file_advance(struct growing_file *file, uint64_t size);

/* Stops reading for good, and tells the host that the file's names may go stale. */
void growing_file_abandon(struct growing_file *file, struct jit_process *process);

/* After the last check. If the file is still empty, tells the host that names may be in a buffer.
 */
void growing_file_finish(const struct growing_file *file, struct jit_process *process);

/* The functions of a file's latest write, on their way to the host. */
struct jit_batch {
    struct jit_process *process;
    struct growing_file *file;
    struct buffer functions;
};

void jit_batch_add(struct jit_batch *batch, const struct jit_function *function);

/* Sends what is left, and releases it. */
void jit_batch_finish(struct jit_batch *batch);
