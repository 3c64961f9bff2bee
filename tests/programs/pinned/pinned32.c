/* A 32-bit ARM program with no C library. */
__attribute__((noinline)) static void spin32(void)
{
    for (volatile int i = 0; i < 10000000; i++) {
    }
}

void start(void) __asm__("_start");
void start(void)
{
    spin32();
    __asm__ volatile("mov r0, #0; mov r7, #1; svc #0");
}
