#include "host/session/fact_lifetimes.h"

#include <sys/param.h>

#include "shared/base/clock.h"
#include "shared/base/vector.h"
#include "shared/wire/jit_fact.h"

/* A segment can hold samples from just before its start, which were still in a ring. */
static const uint64_t overlap = NS_PER_SECOND;

/* A process and its descendants, which may run code that they inherited from it. */
struct family {
    uint64_t parent;
    bool has_ended;         /* the process itself */
    size_t living_children; /* families */
    uint64_t last_end;
};

static bool is_alive(const struct family *family)
{
    return !family->has_ended || family->living_children;
}

void fact_lifetimes_deinit(struct fact_lifetimes *lifetimes)
{
    table_for_each (entry, &lifetimes->processes) {
        free(table_entry_pointer(entry));
    }
    table_deinit(&lifetimes->processes);
}

static void start_process(struct fact_lifetimes *lifetimes, const struct jit_process_fact *started)
{
    struct family *parent = table_get_pointer(&lifetimes->processes, started->parent);
    struct family family = {.parent = parent && is_alive(parent) ? started->parent : 0};
    if (family.parent)
        parent->living_children++;
    table_put_pointer(&lifetimes->processes, started->process,
                      must_memdup(&family, sizeof(family)));
}

static void end_process(struct fact_lifetimes *lifetimes, struct family *family, uint64_t time)
{
    family->has_ended = true;
    family->last_end = MAX(family->last_end, time);
    while (!is_alive(family) && family->parent) {
        struct family *parent = table_get_pointer(&lifetimes->processes, family->parent);
        parent->living_children--;
        parent->last_end = MAX(parent->last_end, family->last_end);
        family = parent;
    }
}

void fact_lifetimes_add(struct fact_lifetimes *lifetimes, const struct message *fact)
{
    if (message_declaration(fact->type)->lifetime != LIFETIME_PROCESS)
        return;
    struct family *family = table_get_pointer(&lifetimes->processes, jit_fact_process(fact));
    struct jit_process_fact started;
    uint64_t time;
    if (!family && jit_process_fact_read(fact, &started))
        start_process(lifetimes, &started);
    else if (family && !family->has_ended && jit_end_fact_read(fact, &time))
        end_process(lifetimes, family, time);
}

void fact_lifetimes_advance(struct fact_lifetimes *lifetimes, uint64_t time)
{
    AUTO_VECTOR VECTOR(struct table_entry) over = {0};
    table_for_each (entry, &lifetimes->processes) {
        const struct family *family = table_entry_pointer(entry);
        if (!is_alive(family) && time > overlap && family->last_end < time - overlap)
            vector_push(&over, *entry);
    }
    vector_for_each (entry, &over) {
        table_remove(&lifetimes->processes, entry->key);
        free(table_entry_pointer(entry));
    }
}

bool fact_lifetimes_is_needed(const struct fact_lifetimes *lifetimes, const struct message *fact)
{
    enum fact_lifetime lifetime = message_declaration(fact->type)->lifetime;
    if (lifetime != LIFETIME_PROCESS)
        return lifetime > LIFETIME_PROCESS;
    uint64_t process = jit_fact_process(fact);
    return !process || table_get(&lifetimes->processes, process);
}
