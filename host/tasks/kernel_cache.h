/*
 * Keeps a device's kallsyms between recordings, so that it is read and sent once for each boot and
 * set of modules. A cache that cannot be read or written only costs time.
 */
#pragma once

#include "shared/wire/message.h"

struct kernel_cache;

/* `key` is the one in the agent's hello, and may be empty. */
struct kernel_cache *kernel_cache_create(const char *key);

/* The same from the hello itself. On a hit `*tell` becomes the key, which the caller frees. */
struct kernel_cache *kernel_cache_greet(const struct message *hello, char **tell);
void kernel_cache_destroy(struct kernel_cache *cache);

/* On a hit, tell the agent the key, and write the facts of kernel_cache_next() into the capture. */
bool kernel_cache_hit(const struct kernel_cache *cache);

/* The bytes of each cached fact in turn, valid as long as the cache. */
bool kernel_cache_next(struct kernel_cache *cache, struct cursor *fact);

/* Takes every fact that the agent sends, and stores kallsyms once all of it has come. */
void kernel_cache_add_fact(struct kernel_cache *cache, const struct message *fact);
