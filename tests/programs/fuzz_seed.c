/* Compiled into small seeds for the fuzz target "elf": inlined calls, a cold part and a PLT. */
int outside(int value);

static inline int inner(int value)
{
    return value > 3 ? outside(value) * 2 : value;
}

static inline int middle(int value)
{
    return inner(value + 1) + inner(value - 1);
}

int entry(int count) __asm__("_ZN4seed5entryEi");
int entry(int count)
{
    int sum = 0;
    while (__builtin_expect(count-- > 0, 0))
        sum += middle(sum);
    return sum;
}
