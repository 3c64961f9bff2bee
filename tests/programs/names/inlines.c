/* The label `probe` is two inlined calls deep. A comment with a function's name marks its line. */
#include "inlines.h"

#ifdef WITH_DISCARDED
#include "discarded.h"
#endif

volatile int sink;

static inline __attribute__((always_inline)) void middle(void)
{
    sink++;
    innermost(); /* middle */
    sink++;
}

__attribute__((noinline)) void outer(void)
{
    sink++;
    middle(); /* outer */
    sink++;
}

int main(int argc, char **argv)
{
    (void)argv;
    outer();
    return sort_and_sum(argc);
}
