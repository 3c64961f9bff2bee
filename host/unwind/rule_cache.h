/*
 * Works out the rule of a site, from whatever its file offers. Threads may share one. Since libelf
 * and libdw are not thread-safe, they must then hold its lock for these calls, and for any other
 * use of the objects or of the JIT's names.
 */
#pragma once

#include <pthread.h>

#include "host/tasks/jit.h"
#include "host/unwind/entry_points.h"
#include "host/unwind/rule_pool.h"
#include "host/unwind/site.h"

struct rulebook {
    pthread_mutex_t lock;
    struct jit *jit;
    struct entry_points entries;
    struct landmarks landmarks;
    struct rule_pool rules;
    struct table originals; /* the first site at each place, if there are several threads */
    bool is_shared;
};

void rulebook_init(struct rulebook *book, struct jit *jit);
void rulebook_deinit(struct rulebook *book);

/* The mapping of the kernel's [sigpage] if the address lies in it, or NULL. It needs no lock. */
const struct mapping *rulebook_signal_page(const struct site_scope *scope, uint64_t address);

/*
 * Gives a new site its rule and its place in its file. `key` tells it from the other sites of that
 * file or JIT. The site must live as long as the book is used.
 */
void rulebook_describe(struct rulebook *book, const struct site_scope *scope,
                       const struct mapping *mapping, uint64_t key, struct site *site);

/* Whether a frame here has no caller, whatever its rule says. */
bool rulebook_is_entry(struct rulebook *book, const struct unwind_arch *arch,
                       const struct site *site);
