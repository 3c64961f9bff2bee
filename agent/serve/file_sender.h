/* Answers "fetch". It sends one file at a time, in pieces, whenever the link is idle. */
#pragma once

#include "agent/tasks/mapped_files.h"
#include "shared/link/file_digest.h"
#include "shared/link/link.h"

struct file_sender {
    uint64_t id; /* of the request under way, or 0 */
    struct file_span span;
    uint64_t sent; /* the offset of the next piece */
    /* What the host has of the file counts only once it has been found equal to ours. */
    enum { PREFIX_ACCEPTED, PREFIX_UNCHECKED, PREFIX_REJECTED } prefix;
    uint8_t claimed[FILE_DIGEST_SIZE];
    struct file_digest digest;
};

/* Replaces any request under way. Without `files`, the file is found by its path. */
void file_sender_begin(struct file_sender *sender, struct mapped_files *files, struct link *link,
                       const struct message *fetch);

/* Sends at most `limit` bytes of the file, up to FILE_PIECE_SIZE. Returns how many. */
size_t file_sender_send_piece(struct file_sender *sender, struct link *link, size_t limit);

void file_sender_cancel(struct file_sender *sender);
