/* --gc-sections drops this, and leaves its DWARF at address 0, long enough to cover live code. */
extern volatile int sink;

static inline __attribute__((always_inline)) void discarded_step(void)
{
    __asm__ volatile(".rept 256\nnop\n.endr");
    sink++;
}

#define FOUR(step) step, step, step, step

void discarded(void)
{
    FOUR(FOUR(FOUR(discarded_step())));
}
