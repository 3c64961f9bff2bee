/*
 * Does a known amount of work, as its arguments say, one step after another. Page faults are the
 * unit: touch() makes exactly as many as it is asked for. A name is given to the thread.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

enum { MAX_THREADS = 512, THREAD_STACK = 256 << 10, THREAD_FAULTS = 5, RELAY_FAULTS = 40 };

static sem_t go, turns[MAX_THREADS];
static long pool;
static char **steps;
static void *library;

FRAME static void touch(long pages)
{
    long size = getpagesize();
    volatile char *page =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < pages; i++) {
        *page = 1;
        madvise((void *)page, size, MADV_DONTNEED);
    }
    munmap((void *)page, size);
}

FRAME static void spin(long milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;) {
        for (volatile int i = 0; i < 100000; i++) {
        }
    }
}

/* Each fault has 32 KiB of fresh noise on its stack. */
FRAME static void make_noise(long faults)
{
    volatile int noise[8192];
    for (unsigned state = 1; faults--; usleep(1000)) {
        for (size_t i = 0; i < sizeof(noise) / sizeof(*noise); i++)
            noise[i] = state = state * 1664525 + 1013904223;
        touch(1);
    }
}

static void *take_turn(void *argument)
{
    long number = (long)argument;
    char name[16];
    snprintf(name, sizeof(name), "t%ld", number);
    prctl(PR_SET_NAME, name);
    while (sem_wait(&turns[number % pool])) {
    }
    touch(THREAD_FAULTS);
    return (void *)syscall(SYS_gettid);
}

static pthread_t start_thread(void *(*function)(void *), long number)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, function, (void *)number))
        exit(1);
    return thread;
}

static void announce(void)
{
    printf("ready %d\n", getpid());
    fflush(stdout);
}

static void await_go(void)
{
    announce();
    while (sem_wait(&go)) {
    }
}

/* Threads t0, t1... fault and end in turn after SIGUSR1. With `churn`, new ones replace them until
 * then. */
static void run_threads(long count, int churn)
{
    pthread_t threads[MAX_THREADS] = {0};
    long next = 0;
    for (pool = count; next < count; next++) {
        sem_init(&turns[next], 0, 0);
        threads[next] = start_thread(take_turn, next);
    }
    churn ? announce() : await_go();
    for (long oldest = 0; oldest < next; oldest++) {
        sem_post(&turns[oldest % count]);
        void *tid;
        pthread_join(threads[oldest % count], &tid);
        churn = churn && sem_trywait(&go);
        if (churn) {
            threads[oldest % count] = start_thread(take_turn, next++);
            usleep(200);
        } else {
            printf("%ld\n", (long)tid);
        }
    }
}

static void pin(long cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof(set), &set))
        exit(1);
}

/* The agent is the parent. */
static void stop_agent(void)
{
    kill(getppid(), SIGSTOP);
    char path[32], state = 0;
    snprintf(path, sizeof(path), "/proc/%d/stat", getppid());
    while (state != 'T') {
        usleep(10000);
        FILE *file = fopen(path, "r");
        if (!file || fscanf(file, "%*d %*s %c", &state) != 1)
            exit(1);
        fclose(file);
    }
}

/* Fills this CPU's ring to the last byte. */
static void overflow_ring(long faults)
{
    stop_agent();
    touch(faults);
    for (int i = 0; i < 3000; i++)
        prctl(PR_SET_NAME, "overflowing");
}

FRAME static void called_back(void)
{
    touch(RELAY_FAULTS);
}

static void *run_steps(void *unused);

FRAME static void run_step(const char *step, const char *text)
{
    long number = strtol(text, NULL, 10);
    if (!strcmp(step, "name"))
        prctl(PR_SET_NAME, text);
    else if (!strcmp(step, "touch"))
        touch(number);
    else if (!strcmp(step, "spin"))
        spin(number);
    else if (!strcmp(step, "noise"))
        make_noise(number);
    else if (!strcmp(step, "getppid"))
        while (number--)
            syscall(SYS_getppid);
    else if (!strcmp(step, "cpu"))
        pin(number);
    else if (!strcmp(step, "wait"))
        await_go();
    else if (!strcmp(step, "threads") || !strcmp(step, "churn"))
        run_threads(number, *step == 'c');
    else if (!strcmp(step, "overflow"))
        overflow_ring(number);
    else if (!strcmp(step, "stop"))
        stop_agent();
    else if (!strcmp(step, "continue"))
        kill(getppid(), SIGCONT);
    else if (!strcmp(step, "load"))
        library = dlopen(text, RTLD_NOW);
    else if (!strcmp(step, "relay"))
        ((void (*)(void (*)(void)))dlsym(library, text))(called_back);
    else if (!strcmp(step, "unload"))
        dlclose(library);
    else if (!strcmp(step, "abdicate") && start_thread(run_steps, 0))
        pthread_exit(NULL);
    else
        exit(!strcmp(step, "exit") ? (int)number : 99);
}

/* Each is STEP or STEP=ARGUMENT. */
FRAME static void *run_steps(void *unused)
{
    while (*steps) {
        char *text = *steps++;
        const char *step = strsep(&text, "=");
        run_step(step, text ? text : "");
    }
    return unused;
}

static void on_signal(int signal __attribute__((unused)))
{
    sem_post(&go);
}

int main(int argc __attribute__((unused)), char **argv)
{
    sem_init(&go, 0, 0);
    signal(SIGUSR1, on_signal);
    steps = argv + 1;
    run_steps(NULL);
    return 0;
}
