/* Does a little of everything that a recording can hold, says "done", and waits for its end. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noclone))

static double cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

#define FOR_A_WHILE for (double end = cpu_time() + 0.1; cpu_time() < end;)

static inline __attribute__((always_inline)) void count(void)
{
    for (volatile int i = 0; i < 100000; i++) {
    }
}

FRAME static void compute(void)
{
    FOR_A_WHILE
    {
        count();
    }
}

FRAME static void call_kernel(void)
{
    FOR_A_WHILE
    {
        getppid();
    }
}

FRAME static void read_clock(void)
{
    struct timespec now;
    FOR_A_WHILE
    {
        for (int i = 0; i < 1000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

FRAME static void doze(void)
{
    for (int i = 0; i < 3; i++)
        usleep(10000);
}

FRAME static void run_generated_code(void)
{
#ifdef PINNED_JIT
    /* A frame record around a loop that counts x0 down. */
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400,
                                    0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof(code));
    __builtin___clear_cache(page, page + sizeof(code));
    char path[32];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *names = fopen(path, "w");
    fprintf(names, "%lx %zx generated\n", (unsigned long)page, sizeof(code));
    fclose(names);
    FOR_A_WHILE
    {
        ((void (*)(long))page)(200000);
    }
#endif
}

static void *work(void *unused)
{
    prctl(PR_SET_NAME, "worker");
    compute();
    return unused;
}

int main(void)
{
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    compute();
    call_kernel();
    read_clock();
    doze();
    run_generated_code();
    pthread_join(worker, NULL);
    if (!fork())
        _exit(execl("./pinned32", "pinned32", NULL));
    wait(NULL);
    fputs("done\n", stderr);
    puts("done");
    fflush(stdout);
    return pause();
}
