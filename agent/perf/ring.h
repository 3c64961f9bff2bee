/* The reading side of one perf ring buffer. */
#pragma once

#include "shared/base/buffer.h"
#include "shared/perf/perf_record.h"

struct ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;         /* of the data; a power of two */
    uint64_t head, tail; /* what ring_refresh() saw, and what has been read */
};

/* False, with errno set, if the kernel refuses. */
bool ring_map(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);

/* Reads the head, to see what the kernel has written so far. */
void ring_refresh(struct ring *ring);

/* Whether, at the last refresh, it had so little room that even a map record may have been lost. */
bool ring_is_full(const struct ring *ring);

/* Returns the space up to `tail` to the kernel. */
void ring_release(struct ring *ring);

/* The header of the record at `position`; its size is 0 if there is no whole record. */
struct perf_event_header ring_header(const struct ring *ring, uint64_t position);

uint64_t ring_word(const struct ring *ring, uint64_t position);

/* Prefetches `size` bytes from `position`, as far as they have been written. */
void ring_prefetch(const struct ring *ring, uint64_t position, size_t size);

/* The record in place, or copied into `scratch` if it wraps around. */
const void *ring_record(const struct ring *ring, uint64_t position, size_t size,
                        struct buffer *scratch);
