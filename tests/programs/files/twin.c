/*
 * Spends its time in the static function NAME. With -DPAD an unused function comes first, and with
 * -DBIG the file is too large for the host to copy. As a library it is run through twin_run().
 */
#include <time.h>

#ifdef BIG
const char ballast[2 << 20] = {1};
#endif

static volatile long sum;

#ifdef PAD
void unused(void);
void unused(void)
{
    __asm__ volatile(".rept 64\nnop\n.endr");
}
#endif

#ifndef MILLISECONDS
#define MILLISECONDS 200
#endif

#ifndef NAME
#define NAME alpha
#endif

__attribute__((noinline)) static void NAME(void)
{
    for (long i = 0; i < 1000000; i++)
        sum += i;
}

void twin_run(void);
void twin_run(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 1000 * MILLISECONDS; clock() < end;)
        NAME();
}

int main(void)
{
    twin_run();
    return 0;
}
