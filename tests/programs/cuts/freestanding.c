/* A 32-bit x86 program that needs no C library. */
__attribute__((noipa)) static void leaf(void)
{
    for (volatile int i = 0; i < 200000000; i++)
        continue;
}

__attribute__((noipa)) static void middle(void)
{
    leaf();
}

void _start(void)
{
    middle();
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
