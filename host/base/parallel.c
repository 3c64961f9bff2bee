#include "host/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/param.h>

enum { USUAL_THREADS = 8, MAX_THREADS = 64 };

struct work {
    atomic_size_t next;
    size_t count;
    void (*run)(void *context, size_t index);
    void *context;
};

size_t parallel_threads(size_t wanted)
{
    if (wanted)
        return MIN(wanted, MAX_THREADS);
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof(allowed), &allowed)
               ? USUAL_THREADS
               : MIN(CPU_COUNT(&allowed), USUAL_THREADS);
}

static void *take_pieces(void *context)
{
    struct work *work = context;
    for (size_t index; (index = work->next++) < work->count;)
        work->run(work->context, index);
    return NULL;
}

void parallel_for(size_t threads, size_t count, void (*run)(void *context, size_t index),
                  void *context)
{
    struct work work = {0, count, run, context};
    pthread_t others[MAX_THREADS];
    size_t started = 0;
    while (started + 1 < MIN(parallel_threads(threads), count) &&
           !pthread_create(&others[started], NULL, take_pieces, &work))
        started++;
    take_pieces(&work);
    while (started)
        pthread_join(others[--started], NULL);
}
