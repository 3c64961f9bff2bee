/* Never run: generated Arm SPE records point at its instructions. */
#define WORK(name)                                                                                 \
    __attribute__((noinline)) long name(volatile long *data)                                       \
    {                                                                                              \
        return data[0] * data[1] + data[2] * data[__LINE__];                                       \
    }

WORK(chase)
WORK(scan)
WORK(decide)

int main(void)
{
    return 0;
}
