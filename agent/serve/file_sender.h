/* Answers "fetch": sends one mapped file at a time, a piece whenever the link has nothing better.
 */
#pragma once

#include "agent/tasks/mapped_files.h"
#include "shared/link/link.h"

struct file_sender {
    uint64_t id; /* of the request under way, or 0 */
    struct file_span span;
    uint64_t sent;
};

/* Replaces any request under way. */
void file_sender_begin(struct file_sender *sender, struct mapped_files *files, struct link *link,
                       const struct message *fetch);

/* False if there is nothing to send. */
bool file_sender_send_piece(struct file_sender *sender, struct link *link);

void file_sender_cancel(struct file_sender *sender);
