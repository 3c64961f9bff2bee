/*
 * Puts records in order of time. A recorder drains one ring after another, so a record is safe to
 * pass on only once two rounds of draining have ended after it. A zeroed order is empty.
 */
#pragma once

#include <stdint.h>

#include "shared/base/vector.h"

/* Beyond this, the older half is passed on without waiting for a round to end. */
enum { RECORD_ORDER_MAX_BYTES = 128 << 20 };

struct waiting_record {
    uint64_t time, sequence;
    const uint8_t *bytes;
    size_t size;
    void *copy; /* the same, if it is owned */
};

struct record_order {
    void (*deliver)(void *context, const uint8_t *bytes, size_t size);
    void *context;
    VECTOR(struct waiting_record) waiting;
    size_t bytes;
    uint64_t sequence, latest, safe_until;
    uint64_t forced_until;
    uint64_t late; /* records that came after younger ones had been forced out */
};

void record_order_deinit(struct record_order *order);

/* Copies the record. Records with equal times keep their order. */
void record_order_add(struct record_order *order, uint64_t time, const uint8_t *bytes, size_t size);

/* The same without a copy, for bytes that stay valid until they are delivered. */
void record_order_borrow(struct record_order *order, uint64_t time, const uint8_t *bytes,
                         size_t size);
void record_order_end_round(struct record_order *order);
void record_order_flush(struct record_order *order);
