/* Places where the system's own unwind tables mislead. The argument chooses one. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FRAME __attribute__((noinline))

static int has_time(void)
{
    return clock() < CLOCKS_PER_SEC / 2;
}

/* Under LD_BIND_NOT, every call goes through the dynamic loader's resolver. */
FRAME void binds(void)
{
    while (has_time()) {
        for (int i = 0; i < 1000; i++)
            rand();
    }
}

static void *nothing(void *argument)
{
    return argument;
}

FRAME void clones(void)
{
    for (pthread_t thread; has_time() && !pthread_create(&thread, NULL, nothing, NULL);)
        pthread_join(thread, NULL);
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
