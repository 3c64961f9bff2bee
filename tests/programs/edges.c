/* Places where the system's own unwind tables mislead. The argument chooses one. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FRAME __attribute__((noinline))

/* From the first call, since starting a program can take that long on a busy board. */
static int has_time(void)
{
    static clock_t start;
    start = start ?: clock();
    return clock() - start < CLOCKS_PER_SEC / 2;
}

/* Under LD_BIND_NOT, every call goes through the dynamic loader's resolver. */
FRAME void binds(void)
{
    /* A starved emulator takes few samples in that time, so there is a least amount of work. */
    for (int round = 0; has_time() || round < 100; round++) {
        for (int i = 0; i < 1000; i++)
            rand();
    }
}

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static void *waits(void *argument)
{
    pthread_mutex_lock(&gate);
    pthread_mutex_unlock(&gate);
    return argument;
}

/* A thread that ended at once would take its parent's running period with it, and all samples. */
FRAME void clones(void)
{
    enum { BATCH = 500 };
    for (pthread_t threads[BATCH]; has_time();) {
        int count = 0;
        pthread_mutex_lock(&gate);
        while (count < BATCH && !pthread_create(&threads[count], NULL, waits, NULL))
            count++;
        pthread_mutex_unlock(&gate);
        while (count)
            pthread_join(threads[--count], NULL);
    }
}

#ifdef __x86_64__
/* As in GMP: code with neither CFI nor a frame record, right after a function that has both. */
__asm__(".text\n"
        "framed: .cfi_startproc; push %rbp; mov %rsp, %rbp; pop %rbp; ret; .cfi_endproc\n"
        ".type frameless, @function\n"
        "frameless: mov $1000000, %ecx; 1: dec %ecx; jnz 1b; ret\n"
        ".size frameless, . - frameless\n");
void frameless(void);

FRAME void skipped(void)
{
    while (has_time())
        frameless();
}

FRAME __attribute__((optimize("no-omit-frame-pointer"))) void keeps_record(void)
{
    skipped();
}
#endif

int main(int count, char **words)
{
    if (count == 2 && !strcmp(words[1], "bind"))
        binds();
    if (count == 2 && !strcmp(words[1], "clone"))
        clones();
#ifdef __x86_64__
    if (count == 2 && !strcmp(words[1], "frameless"))
        keeps_record();
#endif
    return 0;
}
