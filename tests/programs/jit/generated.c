/* What tiny_jit "generates": built once for each NAME, and linked at the address where it runs. */
void NAME(void (*call_back)(void))
{
    for (volatile int i = 0; i < 1000000; i++)
        continue;
    call_back();
}
