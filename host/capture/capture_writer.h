/*
 * Appends blocks to a new capture. The file is a draft until it is published, so that nothing is
 * replaced before there is something to replace it with. It is locked while it is open.
 */
#pragma once

#include "host/base/draft.h"
#include "host/capture/capture_format.h"
#include "shared/wire/message.h"

struct capture_writer {
    struct draft draft;
    int fd; /* the draft's */
    char *path;
    bool is_published;
    uint64_t size;
};

#define CAPTURE_WRITER_NONE ((struct capture_writer){.draft.fd = -1, .fd = -1})

/* Call capture_writer_deinit() whether or not this succeeds. */
struct error *capture_writer_init(struct capture_writer *writer, const char *path);

/* Removes the file unless it was published. */
void capture_writer_deinit(struct capture_writer *writer);

/* After a failure the file ends with the block before. */
struct error *capture_writer_add(struct capture_writer *writer, enum block_kind kind,
                                 const void *bytes, size_t size);
struct error *capture_writer_add_fact(struct capture_writer *writer, struct message_writer *fact);

/* Gives the file its name. With `keep_old`, a file of that name becomes NAME.old. */
struct error *capture_writer_publish(struct capture_writer *writer, bool keep_old);

/* Waits until all of it is on the disk. */
struct error *capture_writer_sync(struct capture_writer *writer);

/* Whether a writer, in any process, still has that file open. */
bool capture_is_being_written(const char *path);
