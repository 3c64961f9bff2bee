/*
 * thread_relay CHAINS FAULTS [abdicate]: in each chain, a thread starts the next one and ends.
 * After SIGUSR1 the last of each makes exactly FAULTS page faults in touch(), and then the process
 * exits.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_int told, chains, faults;
static pthread_attr_t detached;

__attribute__((noipa)) static void touch(volatile char *page)
{
    *page = 1;
}

static void make_faults(int count)
{
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    while (count--) {
        touch(page);
        madvise(page, 1, MADV_DONTNEED);
    }
}

static void *run(void *unused)
{
    if (told) {
        make_faults(faults);
        if (!--chains)
            _exit(0);
        return unused;
    }
    for (pthread_t next; pthread_create(&next, &detached, run, NULL);) {
    }
    return unused;
}

static void on_signal(int signal __attribute__((unused)))
{
    told = 1;
}

int main(int argc, char **argv)
{
    signal(SIGUSR1, on_signal);
    alarm(120);
    faults = atoi(argv[2]);
    make_faults(1); /* so that its own code is paged in */
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&detached, 256 << 10);
    for (int left = chains = atoi(argv[1]); left--;)
        run(NULL);
    printf("%d\n", getpid());
    fflush(stdout);
    if (argc > 3)
        pthread_exit(NULL);
    for (;;)
        pause();
}
