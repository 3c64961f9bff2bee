#include "host/session/flight_facts.h"

#include "shared/base/clock.h"
#include "shared/wire/jit_fact.h"

/* Past this the facts go to the disk after all. */
enum { MAX_HELD_BYTES = 64 << 20 };

/* The device forgets whole segments, so it keeps up to one more than its span. */
static const uint64_t longest_segment = 10 * NS_PER_SECOND;

void flight_facts_deinit(struct flight_facts *flight)
{
    kept_facts_deinit(&flight->held);
}

static void write_fact(void *context, const struct message *fact)
{
    struct flight_facts *flight = context;
    flight->error =
        flight->error ?: capture_writer_add(flight->capture, BLOCK_FACT, fact->bytes, fact->size);
}

static struct error *release(struct flight_facts *flight)
{
    kept_facts_visit(&flight->held, write_fact, flight);
    kept_facts_deinit(&flight->held);
    flight->span = 0;
    return TAKE(flight->error);
}

/* Thinning reads all that is held, so it waits until that has doubled. */
static void thin_if_due(struct flight_facts *flight, const struct message *fact)
{
    uint64_t time, reach = flight->span + longest_segment;
    if (!jit_end_fact_read(fact, &time) || time < reach ||
        flight->held.facts.size < 2 * flight->size_when_thinned)
        return;
    kept_facts_advance(&flight->held, time - reach);
    flight->size_when_thinned = flight->held.facts.size;
}

struct error *flight_facts_store(struct flight_facts *flight, enum block_kind kind,
                                 const struct message *message)
{
    if (flight->span && (kind == BLOCK_CHUNK || flight->held.facts.size > MAX_HELD_BYTES))
        TRY(release(flight));
    if (flight->span && message_declaration(message->type)->lifetime == LIFETIME_PROCESS) {
        thin_if_due(flight, message);
        return kept_facts_add(&flight->held, message);
    }
    if (flight->span && message->type == MESSAGE_SPAN)
        kept_facts_advance(&flight->held, message_get_uint(message->root, "from"));
    return capture_writer_add(flight->capture, kind, message->bytes, message->size);
}
