#include "gate.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

volatile enum gate gate;

static pthread_t measured;

static double cpu_seconds(void)
{
    clockid_t clock;
    struct timespec now;
    REQUIRE(pthread_getcpuclockid(measured, &clock) == 0 && clock_gettime(clock, &now) == 0);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void *watch(void *name)
{
    double seconds = strtod(getenv("SHAPE_SECONDS") ?: "0.25", NULL);
    while (gate != GATE_HOT)
        usleep(1000);
    REQUIRE(pthread_setname_np(measured, name) == 0);
    /* Time for which the workstation did not run the board counts too, but brings no samples. */
    for (double spent = 0, last = cpu_seconds(); spent < seconds;) {
        usleep(2000);
        double now = cpu_seconds();
        spent += now - last < 0.004 ? now - last : 0.004;
        last = now;
    }
    REQUIRE(pthread_setname_np(measured, "ungated") == 0);
    gate = GATE_DONE;
    return NULL;
}

void gate_arm(const char *name)
{
    static pthread_t watcher;
    if (gate == GATE_DONE)
        pthread_join(watcher, NULL);
    gate = GATE_ARMED;
    measured = pthread_self();

    /* The watcher inherits this mask, which leaves every signal to the measured thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    REQUIRE(pthread_create(&watcher, NULL, watch, (void *)name) == 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

FRAME void spin(void)
{
    HOT_LOOP (gate) {
    }
}
