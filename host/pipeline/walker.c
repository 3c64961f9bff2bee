#include "host/pipeline/walker.h"

struct walker *walker_create(struct object_store *store, struct jit *jit)
{
    struct walker *walker = must_calloc(1, sizeof(*walker));
    tasks_init(&walker->tasks, store);
    walker->input.sites = sites_create(jit);
    walker->input.target.address_mask = UINT64_MAX;
    return walker;
}

struct walker *walker_create_beside(const struct walker *first)
{
    struct walker *walker = must_calloc(1, sizeof(*walker));
    tasks_init_beside(&walker->tasks, &first->tasks);
    walker->input = first->input;
    walker->input.sites = sites_create_beside(first->input.sites);
    return walker;
}

void walker_destroy(struct walker *walker)
{
    if (!walker)
        return;
    sites_destroy(walker->input.sites);
    tasks_deinit(&walker->tasks);
    free(walker);
}

void walker_add_fact(struct walker *walker, const struct message *fact)
{
    struct walk_input *input = &walker->input;
    if (fact->type == MESSAGE_HELLO || fact->type == MESSAGE_ADDRESS_MASK)
        input->target.address_mask = message_get_uint(fact->root, "address_mask") ?: UINT64_MAX;
    if (fact->type == MESSAGE_HELLO)
        input->target.sve_vector_length = message_get_uint(fact->root, "sve_vector_length");
    else if (fact->type == MESSAGE_STARTED)
        input->trust_chain = message_get_bool(fact->root, "frame_pointers");
    tasks_add_fact(&walker->tasks, fact);
}

void walker_apply(struct walker *walker, const struct event *event)
{
    /* A mapping enters its file into the store. */
    if (event->type == EVENT_MAP)
        sites_lock(walker->input.sites);
    tasks_apply(&walker->tasks, event);
    if (event->type == EVENT_MAP)
        sites_unlock(walker->input.sites);
}
