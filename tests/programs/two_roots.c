/*
 * Two callers enter one recursion, each with a leaf of its own. The stacks of `far` are deeper than
 * a snapshot of 16 KiB. With an argument, `far` also runs at a depth at which it is seen whole.
 */
#define FRAME __attribute__((noipa)) static

static volatile long sink;

FRAME void near_leaf(void)
{
    for (long i = 0; i < 1000000; i++)
        sink += 1;
}

FRAME void far_leaf(void)
{
    for (long i = 0; i < 1000000; i++)
        sink += 2;
}

FRAME void recurse(int levels, void (*leaf)(void))
{
    volatile char local[500];
    local[0] = levels;
    if (levels)
        recurse(levels - 1, leaf);
    else
        leaf();
    sink += local[0];
}

FRAME void near(int levels)
{
    recurse(levels, near_leaf);
}

FRAME void far(int levels)
{
    recurse(levels, far_leaf);
}

int main(int argc, char **argv __attribute__((unused)))
{
    for (int round = 0; round < 100; round++) {
        near(20);
        far(45);
        if (argc > 1)
            far(3);
    }
    return 0;
}
