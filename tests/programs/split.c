/*
 * A program whose split of work is known: split ROUNDS STEPS PERCENT.
 *
 * In each round every part runs once, for STEPS times its thousandths. `tenth` has a hundred
 * thousandths, and does PERCENT more work than that.
 */
#include <stdint.h>
#include <stdlib.h>

/* Each part has a constant of its own, so that the compiler cannot fold them into one. */
#define PART(name, constant)                                                                       \
    __attribute__((noinline)) static uint64_t name(uint64_t value, uint64_t steps)                 \
    {                                                                                              \
        while (steps--)                                                                            \
            value = (value ^ value >> 29) * 6364136223846793005ULL + (constant);                   \
        return value;                                                                              \
    }

#define FIVE(X, name, thousandths)                                                                 \
    X(name##_a, thousandths)                                                                       \
    X(name##_b, thousandths)                                                                       \
    X(name##_c, thousandths) X(name##_d, thousandths) X(name##_e, thousandths)
#define OTHERS(X)                                                                                  \
    X(largest, 250)                                                                                \
    X(large, 150)                                                                                  \
    FIVE(X, middling, 50) FIVE(X, modest, 30) FIVE(X, small, 12) FIVE(X, tiny, 6) FIVE(X, least, 2)

#define DEFINE(name, thousandths) PART(name, __COUNTER__ + 2)
#define CALL(name, thousandths) value = name(value, steps * (thousandths));

PART(tenth, 1)
OTHERS(DEFINE)

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    uint64_t steps = strtoull(argv[2], NULL, 10), percent = strtoull(argv[3], NULL, 10), value = 1;
    for (uint64_t rounds = strtoull(argv[1], NULL, 10); rounds--;) {
        value = tenth(value, steps * (100 + percent));
        OTHERS(CALL)
    }
    return !value;
}
