/* Shapes that differ in how their frames are laid out. */
#include <alloca.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "shapes.h"

FRAME static void middle(void)
{
    spin();
}

SHAPE(leaf)
{
    gate_arm("leaf");
    middle();
}

/* A chain of products, so that a processor cannot hide it behind its caller's stores. */
FRAME static long tiny_leaf(long value)
{
    unsigned long product = value;
    for (int i = 0; i < 8; i++)
        product *= product + 1;
    return product & 0xffff;
}

/* Nearly all prologue and epilogue. */
FRAME static long saves_registers(long a, long b, long c, long d)
{
    volatile long local[4];
    local[0] = a;
    return ((tiny_leaf(a) ^ b) * c ^ d) + local[0];
}

SHAPE(calls)
{
    gate_arm("calls");
    long value = 1;
    HOT_LOOP (gate) {
        value = saves_registers(value, 2, 3, 4) & 0xffff;
    }
    KEEP(value);
}

FRAME static void recurse(int levels)
{
    char buffer[1024];
    memset(buffer, levels, sizeof(buffer));
    if (levels > 1)
        recurse(levels - 1);
    else
        spin();
    KEEP(buffer);
}

SHAPE(recursion)
{
    gate_arm("recursion");
    recurse(40);
}

FRAME static void descend(int levels)
{
    char padding[32];
    if (levels > 1)
        descend(levels - 1);
    else
        spin();
    KEEP(padding);
}

SHAPE(deep)
{
    gate_arm("deep");
    descend(5000);
}

SHAPE(huge_frame)
{
    char buffer[128 << 10];
    memset(buffer, 1, sizeof(buffer));
    gate_arm("huge_frame");
    middle();
    KEEP(buffer);
}

/* Leaves pages as if they had never been touched, whatever ran on this stack before. */
static void drop_pages(char *start, size_t size)
{
    uintptr_t mask = getpagesize() - 1;
    uintptr_t first = ((uintptr_t)start + mask) & ~mask;
    uintptr_t end = ((uintptr_t)start + size) & ~mask;
    REQUIRE(madvise((void *)first, end - first, MADV_DONTNEED) == 0);
}

/* Spins with the buffer present under each name but the last, and then with it absent. */
FRAME static void large_buffer(const char *const *names)
{
    char buffer[40 << 10];
    for (; *names; names++) {
        if (names[1])
            memset(buffer, 1, sizeof(buffer));
        else
            drop_pages(buffer, sizeof(buffer));
        gate_arm(*names);
        middle();
        KEEP(buffer);
    }
}

SHAPE(untouched)
{
    large_buffer((const char *[]){"untouched", NULL});
}

SHAPE(join)
{
    large_buffer((const char *[]){"join_whole", "join_cut", NULL});
}

FRAME static void allocates(size_t size)
{
    char *buffer = memset(alloca(size), 1, size);
    middle();
    KEEP(buffer);
}

SHAPE(alloca)
{
    gate_arm("alloca");
    allocates(getpagesize() / 4);
}

/* On x86-64, gcc describes this frame with DWARF expressions. */
FRAME static void realigns(size_t size)
{
    _Alignas(256) char aligned[256];
    char *buffer = memset(alloca(size), 1, size);
    KEEP(aligned);
    middle();
    KEEP(buffer);
}

SHAPE(realigned)
{
    gate_arm("realigned");
    realigns(getpagesize() / 4);
}

__attribute__((always_inline)) static inline void inner_inline(void)
{
    spin();
    KEEP(1);
}

__attribute__((always_inline)) static inline void outer_inline(void)
{
    inner_inline();
    KEEP(2);
}

SHAPE(inlined)
{
    gate_arm("inlined");
    outer_inline();
}

FRAME __attribute__((noreturn)) static void never_returns(void)
{
    spin();
    _exit(0);
}

/* Its return address is the first byte past its end. */
FRAME static void ends_in_call(void)
{
    never_returns();
}

SHAPE(noreturn)
{
    gate_arm("noreturn");
    ends_in_call();
}

#ifdef __LP64__
void computed_cfa(void);
void stuck_entry(void);

SHAPE(no_progress)
{
    gate_arm("no_progress");
    stuck_entry();
}

SHAPE(expression)
{
    gate_arm("expression");
    computed_cfa();
}
#endif

#ifdef __aarch64__
void tagged_frame(void);
void scalable_frame(void);

SHAPE(tagged)
{
    gate_arm("tagged");
    tagged_frame();
}

SHAPE(sve)
{
    gate_arm("sve");
    scalable_frame();
}

SHAPE(sve_length)
{
    REQUIRE(prctl(PR_SVE_SET_VL, 32) == 32);
    gate_arm("sve_length");
    scalable_frame();
}
#endif
