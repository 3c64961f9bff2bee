#include "shared/link/file_digest.h"

#include <sys/param.h>

enum { READ_SIZE = 64 << 10 };

bool file_digest_advance(struct file_digest *digest, const struct file_span *file, uint64_t end)
{
    if (!digest->offset &&
        (mbedtls_md_setup(&digest->context, mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), 0) ||
         mbedtls_md_starts(&digest->context)))
        return false;
    AUTO_FREE uint8_t *bytes = must_malloc(READ_SIZE);
    while (digest->offset < end) {
        size_t size = MIN(end - digest->offset, READ_SIZE);
        if (!file_span_read(file, digest->offset, bytes, size))
            return false;
        mbedtls_md_update(&digest->context, bytes, size);
        digest->offset += size;
    }
    return true;
}

void file_digest_finish(struct file_digest *digest, uint8_t out[FILE_DIGEST_SIZE])
{
    mbedtls_md_finish(&digest->context, out);
}

void file_digest_deinit(struct file_digest *digest)
{
    mbedtls_md_free(&digest->context);
    digest->offset = 0;
}
