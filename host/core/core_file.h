/*
 * Reads parts of a core file, however large it is. A plain file is read in place. Of one that is
 * compressed or comes through a pipe, only the wanted parts are kept, in a sparse temporary file.
 */
#pragma once

#include "host/core/unpacker.h"
#include "shared/base/file.h"
#include "shared/model/address_space.h"

struct core_file {
    int input;
    int spool; /* or -1 if the input is read in place */
    bool can_rewind;
    uint64_t size; /* UINT64_MAX until the end of a stream has been met */
    struct unpacker *unpacker;
    uint64_t position; /* of the unpacker */
    mapping_list wanted;
    struct address_space spooled;
    struct error *error; /* the first failure of the temporary file */
};

/*
 * `head` is what has been read from `fd` already. The descriptor is borrowed. Call
 * core_file_deinit() whether or not this succeeds.
 */
struct error *core_file_init(struct core_file *file, int fd, struct cursor head);
void core_file_deinit(struct core_file *file);

/* Announces a later read, so that one pass over a stream serves many. */
void core_file_want(struct core_file *file, uint64_t offset, uint64_t size);

/* As much of that range as there is, from its start. */
struct file_span core_file_span(struct core_file *file, uint64_t offset, uint64_t size);

/* Returns how many of the bytes there are. */
size_t core_file_read(struct core_file *file, uint64_t offset, void *out, size_t size);
