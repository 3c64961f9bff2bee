/*
 * A session that samples nothing. It gets the files that a crash names, and the kernel's facts, for
 * code that blocks: libuv's default loop runs on a thread of its own meanwhile.
 */
#pragma once

#include "host/device/transport.h"
#include "host/search/object_search.h"
#include "shared/wire/message.h"

struct device_files;

/* Returns once the agent has answered, and lets `search` use the device until it is destroyed. */
struct error *device_files_create(const struct transport_options *device,
                                  struct object_search *search, struct device_files **out);
void device_files_destroy(struct device_files *files);

static inline void device_files_destroy_at(struct device_files **files)
{
    device_files_destroy(*files);
}

/*
 * Passes the kernel's build ID, modules and kallsyms to `take`, while the caller waits. Call it at
 * most once. `context` is the device_files.
 */
void device_files_ask_kernel(void *context, void (*take)(void *taker, const struct message *fact),
                             void *taker);
