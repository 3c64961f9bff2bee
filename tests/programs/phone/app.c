/* Draws until it is killed. It is started under the name of a package. */
#include <unistd.h>

static __attribute__((noinline)) void draw_frame(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        continue;
}

int main(void)
{
    for (;; usleep(50000))
        draw_frame();
}
