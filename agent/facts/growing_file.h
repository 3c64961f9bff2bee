/* A file that a process appends to, read bit by bit. It may also be written again from its start.
 */
#pragma once

#include "agent/facts/jit_process.h"

struct growing_file {
    int fd; /* -1 for none */
    struct stat status;
    uint64_t offset;            /* how much has been dealt with */
    uint64_t tail_hash;         /* of the last bytes before `offset` */
    uint64_t looked_at;         /* when it was last checked, even if it did not exist */
    struct time_window written; /* when what is new was written */
};

/* Takes over `fd`, unless that is -1, in place of the present file. */
void growing_file_adopt(struct growing_file *file, struct jit_process *process, int fd);

/*
 * Whether there is something to read that is the process's, and was written by `limit`. The offset
 * returns to 0 if the file was written again, and passes over an earlier process's contents.
 */
bool growing_file_check(struct growing_file *file, struct jit_process *process, const char *name,
                        uint64_t limit);

/* Replaces `out` with up to FACT_PIECE_SIZE bytes from the offset on. False if there are none. */
bool growing_file_peek(const struct growing_file *file, struct buffer *out);
void growing_file_advance(struct growing_file *file, uint64_t size);
