/* Follows a source's tasks, and walks its snapshots. Each thread that unwinds has one. */
#pragma once

#include "host/unwind/walk.h"

struct walker {
    struct tasks tasks;
    struct walk_input input;
    struct walk walk;
};

struct walker *walker_create(struct object_store *store, struct jit *jit);

/* For another thread, once `first` has had every fact and before it has had any event. */
struct walker *walker_create_beside(const struct walker *first);

/* Destroy the first walker after those that were created beside it. */
void walker_destroy(struct walker *walker);

/* These accept any fact or event, and ignore those that they do not need. */
void walker_add_fact(struct walker *walker, const struct message *fact);
void walker_apply(struct walker *walker, const struct event *event);

/* Points `input` at a sample of that thread. */
static inline void walker_set_sample(struct walker *walker, const struct thread *thread,
                                     const struct event *event)
{
    walker->input.sample = &event->sample;
    walker->input.scope = (struct site_scope){arch_backend_of(event->sample.snapshot.arch),
                                              thread->process, event->time};
}
