/*
 * A program whose split of work is known: split (ordered | drawn) ROUNDS STEPS PERCENT.
 *
 * Ordered, a round runs each part once, for STEPS times its thousandths. Drawn, it makes as many
 * calls of equal length, to parts drawn by their thousandths. `tenth` has a hundred thousandths,
 * and does PERCENT more work than that.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
#define ROW(name, thousandths) {name, thousandths},

PART(tenth, 1)
OTHERS(DEFINE)

static const struct part {
    uint64_t (*run)(uint64_t value, uint64_t steps);
    uint64_t thousandths;
} parts[] = {{tenth, 100}, OTHERS(ROW)};
enum { PART_COUNT = sizeof(parts) / sizeof(parts[0]) };

static const struct part *draw(void)
{
    const struct part *part = parts;
    for (uint64_t ticket = random() % 1000; ticket >= part->thousandths; part++)
        ticket -= part->thousandths;
    return part;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    bool drawn = !strcmp(argv[1], "drawn");
    uint64_t steps = strtoull(argv[3], NULL, 10), percent = strtoull(argv[4], NULL, 10), value = 1;
    srandom(getpid());
    for (uint64_t call = 0, calls = strtoull(argv[2], NULL, 10) * PART_COUNT; call < calls;
         call++) {
        const struct part *part = drawn ? draw() : &parts[call % PART_COUNT];
        uint64_t work = steps * (drawn ? 100 : part->thousandths);
        value = part->run(value, part == parts ? work * (100 + percent) / 100 : work);
    }
    return !value;
}
