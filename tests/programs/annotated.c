/* Calls of every kind, for `annotate` and `top`. It runs until killed, named argv[1] if given. */
#include <stdlib.h>
#include <sys/prctl.h>

#include "annotated.h"

#define APART __attribute__((noinline, used))

volatile unsigned sink;

APART unsigned churn(unsigned seed)
{
    for (unsigned i = 0; i < 100000; i++)
        seed += mix(seed + i); /* line: loop */
    return seed;
}

unsigned (*volatile chosen)(unsigned) = churn;

APART static unsigned twin(unsigned seed)
{
    return churn(seed) + 1;
}

APART void dispatch(void)
{
    sink += twin(sink);   /* line: direct */
    sink += chosen(sink); /* line: indirect */
    srand(sink);          /* line: library */
}

int main(int argc, char **argv)
{
    if (argc > 1)
        prctl(PR_SET_NAME, argv[1]);
    for (;;)
        dispatch();
}
