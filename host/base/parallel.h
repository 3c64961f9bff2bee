/* Runs independent pieces of work on several threads. */
#pragma once

#include <stddef.h>

/* `wanted`, within reason; for 0, as many as are worth having on this machine. */
size_t parallel_threads(size_t wanted);

/* Calls `run` once for each index below `count`, starting them in order. The caller works too. */
void parallel_for(size_t threads, size_t count, void (*run)(void *context, size_t index),
                  void *context);
