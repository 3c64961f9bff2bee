/* A stored profile without a capture around it, for tests. */
#pragma once

#include <sys/mman.h>

#include "host/profile/stored.h"

/* A zeroed one is empty. */
struct stored_bytes {
    struct buffer head;
    struct stored_blocks blocks; /* in one memfd */
};

static inline void stored_bytes_deinit(struct stored_bytes *stored)
{
    buffer_deinit(&stored->head);
    if (stored->blocks.spans.count)
        close(stored->blocks.spans.items->fd);
    vector_deinit(&stored->blocks.spans);
}

static inline struct error *stored_bytes_put(void *context, bool is_head, const void *bytes,
                                             size_t size)
{
    struct stored_bytes *stored = context;
    if (is_head) {
        buffer_put(&stored->head, bytes, size);
        return NULL;
    }
    int fd = stored->blocks.spans.count ? stored->blocks.spans.items->fd
                                        : memfd_create("blocks", MFD_CLOEXEC);
    vector_push(&stored->blocks.spans, (struct file_span){fd, lseek(fd, 0, SEEK_END), size});
    stored->blocks.name = "test.fstk";
    return file_write_all(fd, bytes, size) ? NULL : error_create("cannot write a block");
}

static inline struct error *stored_bytes_encode(const struct profile *profile,
                                                struct stored_bytes *out)
{
    return profile_encode(profile, 0, &(struct stored_sink){stored_bytes_put, out});
}

static inline struct error *stored_bytes_decode(const struct stored_bytes *stored,
                                                struct profile *out)
{
    return profile_decode(stored->head.bytes, stored->head.size, &stored->blocks, out);
}

/* Appends the whole stored form of a profile with few samples. */
static inline struct error *encode_head(const struct profile *profile, struct buffer *out)
{
    AUTO(stored_bytes_deinit) struct stored_bytes stored = {0};
    TRY(stored_bytes_encode(profile, &stored));
    buffer_put(out, stored.head.bytes, stored.head.size);
    return NULL;
}
