/* Runs independent pieces of work on several threads. */
#pragma once

#include <stddef.h>

/* Returns `wanted` up to a limit, or for 0 the number of threads that suits this machine. */
size_t parallel_threads(size_t wanted);

/*
 * Calls `run` for each index below `count`, starting them in order. The calling thread takes part.
 */
void parallel_for(size_t threads, size_t count, void (*run)(void *context, size_t index),
                  void *context);
