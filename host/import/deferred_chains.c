#include "host/import/deferred_chains.h"

#include "shared/base/buffer.h"

/*
 * A thread may sleep in the kernel for the whole recording. When this much waits behind its sample,
 * the sample is parked, to be delivered out of order. As much again may be parked.
 */
enum { MAX_BYTES = 32 << 20, OVERHEAD = 128 };

enum chain_state { CHAIN_AWAITED, CHAIN_KNOWN, CHAIN_LOST };

struct user_chain {
    uint64_t cookie;
    enum chain_state state;
    size_t references;
    struct buffer addresses;
    VECTOR(struct held_record) parked;
};

static void release(struct user_chain *chain)
{
    if (!chain || --chain->references)
        return;
    buffer_deinit(&chain->addresses);
    vector_deinit(&chain->parked);
    free(chain);
}

static void deliver(struct deferred_chains *chains, const struct held_record *held)
{
    const struct user_chain *chain = held->chain;
    bool is_known = chain && chain->state == CHAIN_KNOWN;
    struct cursor addresses = {0};
    if (is_known)
        addresses = cursor_over(chain->addresses.bytes, chain->addresses.size);
    if (chains->deliver)
        chains->deliver(chains->context, held->bytes, held->size, is_known ? &addresses : NULL);
    free(held->bytes);
}

static void settle(struct deferred_chains *chains, struct user_chain *chain, enum chain_state state)
{
    if (!chain || chain->state != CHAIN_AWAITED)
        return;
    chain->state = state;
    vector_for_each (held, &chain->parked) {
        chains->parked_bytes -= held->size + OVERHEAD;
        deliver(chains, held);
    }
    vector_deinit(&chain->parked);
}

/* A thread has one cookie at a time, so the record of an earlier one was lost. */
static struct user_chain *chain_of(struct deferred_chains *chains, uint32_t tid, uint64_t cookie)
{
    struct user_chain *chain = table_get_pointer(&chains->by_tid, tid);
    if (chain && chain->cookie == cookie)
        return chain;
    settle(chains, chain, CHAIN_LOST);
    release(chain);
    chain = must_malloc(sizeof(*chain));
    *chain = (struct user_chain){.cookie = cookie, .references = 1};
    table_put_pointer(&chains->by_tid, tid, chain);
    return chain;
}

static void drain(struct deferred_chains *chains)
{
    for (; chains->head < chains->queue.count; chains->head++) {
        struct held_record *held = &chains->queue.items[chains->head];
        bool waits = held->chain && held->chain->state == CHAIN_AWAITED;
        if (waits && chains->queued_bytes <= MAX_BYTES)
            break;
        chains->queued_bytes -= held->size + OVERHEAD;
        if (waits && chains->parked_bytes <= MAX_BYTES) {
            chains->parked_bytes += held->size + OVERHEAD;
            vector_push(&held->chain->parked, *held);
        } else {
            deliver(chains, held);
        }
        release(held->chain);
    }
    if (chains->head > chains->queue.count / 2) {
        (void)vector_splice(&chains->queue, 0, chains->head, 0);
        chains->head = 0;
    }
}

bool deferred_chains_take(struct deferred_chains *chains, const struct perf_record *record,
                          const uint8_t *bytes, size_t size)
{
    if (!record->cookie && !chains->by_tid.count)
        return false;
    /* Delivering another record may overwrite this one. */
    uint32_t tid = record->event.tid;
    bool is_chain = record->header.type == PERF_RECORD_DEFERRED_CHAIN;
    bool drops_stack = record->event.type == EVENT_EXEC || record->event.type == EVENT_EXIT;
    struct cursor addresses = record->rest;
    struct user_chain *chain = record->cookie ? chain_of(chains, tid, record->cookie) : NULL;
    if (is_chain) {
        if (chain && chain->state == CHAIN_AWAITED)
            buffer_put(&chain->addresses, addresses.at, cursor_left(&addresses));
        settle(chains, chain, CHAIN_KNOWN);
    } else {
        /* The chain that would follow an exec is the new program's. */
        if (drops_stack)
            settle(chains, table_get_pointer(&chains->by_tid, tid), CHAIN_KNOWN);
        if (chain)
            chain->references++;
        vector_push(&chains->queue, (struct held_record){must_memdup(bytes, size), size, chain});
        chains->queued_bytes += size + OVERHEAD;
    }
    drain(chains);
    return true;
}

void deferred_chains_flush(struct deferred_chains *chains)
{
    table_for_each (entry, &chains->by_tid)
        settle(chains, table_entry_pointer(entry), CHAIN_LOST);
    drain(chains);
}

void deferred_chains_deinit(struct deferred_chains *chains)
{
    chains->deliver = NULL;
    deferred_chains_flush(chains);
    table_for_each (entry, &chains->by_tid)
        release(table_entry_pointer(entry));
    table_deinit(&chains->by_tid);
    vector_deinit(&chains->queue);
}
