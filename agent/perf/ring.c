#include "agent/perf/ring.h"

#include <limits.h>
#include <sys/mman.h>
#include <sys/param.h>

bool ring_map(struct ring *ring, int fd, size_t size)
{
    size_t page = getpagesize();
    uint8_t *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return false;
    *ring = (struct ring){.control = (void *)memory, .data = memory + page, .size = size};
    return true;
}

void ring_unmap(struct ring *ring)
{
    if (ring->control)
        munmap(ring->control, getpagesize() + ring->size);
    *ring = (struct ring){0};
}

void ring_refresh(struct ring *ring)
{
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

bool ring_is_full(const struct ring *ring)
{
    enum { LARGEST_MAP_RECORD = PATH_MAX + 256 };
    return ring->size - (ring->head - ring->tail) < LARGEST_MAP_RECORD;
}

void ring_release(struct ring *ring)
{
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

/* Records are aligned to 8 bytes, so a word never wraps. */
uint64_t ring_word(const struct ring *ring, uint64_t position)
{
    uint64_t word;
    memcpy(&word, ring->data + (position & (ring->size - sizeof(word))), sizeof(word));
    return word;
}

struct perf_event_header ring_header(const struct ring *ring, uint64_t position)
{
    struct perf_event_header header = {0};
    if (position < ring->head) {
        uint64_t word = ring_word(ring, position);
        memcpy(&header, &word, sizeof(header));
    }
    if (header.size > ring->head - position)
        header.size = 0;
    return header;
}

void ring_prefetch(const struct ring *ring, uint64_t position, size_t size)
{
    enum { LINE_SIZE = 64 };
    for (uint64_t end = MIN(position + size, ring->head); position < end; position += LINE_SIZE)
        __builtin_prefetch(ring->data + (position & (ring->size - 1)));
}

const void *ring_record(const struct ring *ring, uint64_t position, size_t size,
                        struct buffer *scratch)
{
    size_t offset = position & (ring->size - 1), before_end = ring->size - offset;
    if (size <= before_end)
        return ring->data + offset;
    scratch->size = 0;
    buffer_put(scratch, ring->data + offset, before_end);
    buffer_put(scratch, ring->data, size - before_end);
    return scratch->bytes;
}
