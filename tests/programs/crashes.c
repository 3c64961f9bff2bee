/* Crashes in the way that its argument names. Tests find the expected lines by their comments. */
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

static int *volatile nowhere;
static volatile int sink;

#ifdef REBUILT
NOINLINE int added_later(int count)
{
    for (int i = 0; i < count; i++)
        sink += printf("%d", i);
    return sink;
}
#endif

static void print_backtrace(int number)
{
    void *frames[32];
    int count = backtrace(frames, 32); /* line: handler */
    if (getenv("AS_STRINGS")) {
        char **lines = backtrace_symbols(frames, count);
        for (int i = 0; i < count; i++)
            fprintf(stderr, "%s\n", lines[i]);
    } else {
        backtrace_symbols_fd(frames, count, STDERR_FILENO);
    }
    _exit(number);
}

NOINLINE void prepare(void)
{
    sink++;
}

INLINE void store(int *place)
{
    *place = 1; /* line: store */
}

/* The fault comes just after a call, where a pc and a return address have different lines. */
NOINLINE void fault(int *place)
{
    __asm__ volatile("" : "+r"(place));
    prepare();
    store(place); /* line: fault */
    __asm__ volatile("" ::: "memory");
}

INLINE void relay(int *place)
{
    fault(place); /* line: relay */
}

NOINLINE void work(int *place)
{
    relay(place); /* line: work */
    sink++;
}

static void *race(void *place)
{
    work(place);
    return NULL;
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    int *place = nowhere;
    if (!strcmp(way, "backtrace")) {
        signal(SIGSEGV, print_backtrace);
    } else if (!strcmp(way, "freed")) {
        nowhere = malloc(sizeof(int));
        free(nowhere);
        place = nowhere;
    } else if (!strcmp(way, "leak")) {
        for (int i = 0; i < 10; i++)
            nowhere = malloc(sizeof(int)); /* line: leak */
        return 0;
    } else if (!strcmp(way, "race")) {
        pthread_t thread;
        place = calloc(1, sizeof(int));
        pthread_create(&thread, NULL, race, place);
        usleep(100000);
    }
    work(place); /* line: main */
    return sink < 0;
}
