/* A library that needs no relocation, so that it also runs where it lies in an archive. */
#include "../shapes/gate.h"

#ifndef HOT
#define HOT hot_static
#endif

static void HOT(void);

FRAME void work_entry(void)
{
    HOT();
}

static inline __attribute__((always_inline)) void count_up(void)
{
    for (volatile int i = 0; i < 1000000; i++) {
    }
}

FRAME static void HOT(void)
{
    count_up();
}
