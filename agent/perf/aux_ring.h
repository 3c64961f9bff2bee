/* The reading side of the AUX area of a perf ring, which Arm SPE writes its packets to. */
#pragma once

#include "agent/perf/ring.h"

struct aux_ring {
    struct perf_event_mmap_page *control; /* that of its ring; NULL if the ring has no AUX area */
    const uint8_t *data;
    size_t size; /* a power of two */
    uint64_t tail;
    struct aux_event source; /* the event, its period and the CPU */
    bool stalled;            /* the kernel may have disabled the event for lack of room */
};

/* `fd` is the SPE event's, and must already write to `ring`. False, with errno set, on failure. */
bool aux_ring_map(struct aux_ring *aux, const struct ring *ring, int fd, size_t size);
void aux_ring_unmap(struct aux_ring *aux);

/*
 * Takes a PERF_RECORD_AUX, whose trailer starts with the thread. Delivers the bytes that it
 * announces as one EVENT_AUX, joined in `scratch` if they wrap around, and its troubles as losses.
 * Then gives the kernel their room.
 */
void aux_ring_deliver(struct aux_ring *aux, struct cursor record, uint64_t time,
                      struct buffer *scratch, const struct event_sink *sink);

/*
 * If the area is full but its ring has no more records, the records that announced its bytes were
 * lost, and no further one would ever come. This empties the area, and counts the loss.
 */
void aux_ring_rescue(struct aux_ring *aux, uint64_t time, struct buffer *scratch,
                     const struct event_sink *sink);
