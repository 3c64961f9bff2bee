/* Lives for 50 ms of CPU, and exits straight from its second half. */
#include <time.h>
#include <unistd.h>

#include "shapes/gate.h"

FRAME static void burn(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 40; clock() < end;) {
        for (volatile int i = 0; i < 10000; i++) {
        }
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
