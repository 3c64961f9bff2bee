/* The SHA-256 of a file's first bytes, taken in steps. Both ends compare it to resume a transfer.
 */
#pragma once

#include <mbedtls/md.h>

#include "shared/base/file.h"

enum { FILE_DIGEST_SIZE = 32 };

/* A zeroed one has read nothing. */
struct file_digest {
    mbedtls_md_context_t context;
    uint64_t offset;
};

/* Takes in the file up to `end`. False if that cannot be read. */
bool file_digest_advance(struct file_digest *digest, const struct file_span *file, uint64_t end);

/* Once, after it has advanced. */
void file_digest_finish(struct file_digest *digest, uint8_t out[FILE_DIGEST_SIZE]);

void file_digest_deinit(struct file_digest *digest);
