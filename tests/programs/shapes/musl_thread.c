/* A thread in a static musl program, whose entry code does not mark itself as a root. */
#include <pthread.h>

#include "gate.h"

FRAME static void *thread_main(void *unused)
{
    gate_arm("musl_thread");
    spin();
    return NULL;
}

int main(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, thread_main, NULL) == 0);
    return pthread_join(thread, NULL);
}
