/* Lives for 50 ms of CPU, and exits straight from its second half. */
#include <time.h>
#include <unistd.h>

#include "shapes/gate.h"

/* Time for which the workstation did not run the board counts as CPU time, but has no samples. */
FRAME static void burn(void)
{
    const clock_t longest_round = CLOCKS_PER_SEC / 1000;
    for (clock_t left = CLOCKS_PER_SEC / 40, last = clock(); left > 0;) {
        for (volatile int i = 0; i < 10000; i++) {
        }
        clock_t now = clock();
        left -= now - last < longest_round ? now - last : longest_round;
        last = now;
    }
}

FRAME static void last_half(void)
{
    burn();
    _exit(0);
}

int main(void)
{
    burn();
    last_half();
}
