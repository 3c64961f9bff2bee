/* Reads the blocks of a capture, which may be damaged, cut short, or still growing. */
#pragma once

#include "host/capture/capture_format.h"
#include "shared/base/buffer.h"
#include "shared/base/error.h"

struct capture_reader {
    int fd;
    uint64_t offset, size;
    uint64_t damaged; /* bytes passed over since the last rewind */
    bool has_damaged_header;
    struct block_header header;
    struct buffer contents;
};

#define CAPTURE_READER_NONE ((struct capture_reader){.fd = -1})

/* Call capture_reader_deinit() whether or not these succeed. */
struct error *capture_reader_open(struct capture_reader *reader, const char *path);
struct error *capture_reader_share(struct capture_reader *reader, int fd, const char *path);
void capture_reader_deinit(struct capture_reader *reader);

void capture_reader_rewind(struct capture_reader *reader);

/* Moves to the next block and fills in `header`. False at the current end of the file. */
bool capture_reader_next(struct capture_reader *reader);

/* Reads that block into `contents`. False if it is damaged. */
bool capture_reader_load(struct capture_reader *reader);

/* Call at the end. Returns a sentence about the damage found, or NULL. The caller frees it. */
char *capture_reader_describe_damage(const struct capture_reader *reader);

/* Call at the end. Returns the size of an incomplete last block. */
static inline uint64_t capture_reader_leftover(const struct capture_reader *reader)
{
    return reader->size > reader->offset ? reader->size - reader->offset : 0;
}
