/*
 * phases [SECONDS]: spins in first(), then on each SIGUSR1 moves on to second() and third(), and
 * then exits. With SECONDS, each phase also ends after that much CPU time. Prints its pid, and
 * then the name of each phase as it enters it.
 */
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "shapes/gate.h"

static volatile sig_atomic_t phase;
static double seconds;

static void advance(int signal __attribute__((unused)))
{
    phase++;
}

FRAME static void work(const char *name)
{
    int entered = phase;
    puts(name);
    fflush(stdout);
    for (clock_t end = clock() + seconds * CLOCKS_PER_SEC;
         phase == entered && (!seconds || clock() < end);) {
        for (volatile int i = 0; i < 200000; i++) {
        }
    }
}

FRAME static void first(void)
{
    work("first");
}

FRAME static void second(void)
{
    work("second");
}

FRAME static void third(void)
{
    work("third");
}

int main(int argc, char **argv)
{
    seconds = argc > 1 ? strtod(argv[1], NULL) : 0;
    signal(SIGUSR1, advance);
    printf("%d\n", getpid());
    first();
    second();
    third();
    return 0;
}
