/* Shapes on a fiber's own stack. */
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "../shapes/shapes.h"

enum { FIBER_SIZE = 32 << 10 };

void *make_fcontext(void *top, size_t size, void (*function)(void));
void *jump_fcontext(void *context, void *data, void *more);

static char *fiber_stack(void)
{
    return memset(malloc(FIBER_SIZE), 1, FIBER_SIZE);
}

FRAME static void fiber_main(void)
{
    spin();
    _exit(0);
}

SHAPE(makecontext)
{
    ucontext_t back, fiber;
    REQUIRE(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = fiber_stack(), .ss_size = FIBER_SIZE};
    fiber.uc_link = &back;
    makecontext(&fiber, fiber_main, 0);
    gate_arm("makecontext");
    swapcontext(&back, &fiber);
}

SHAPE(boost)
{
    void *fiber = make_fcontext(fiber_stack() + FIBER_SIZE, FIBER_SIZE, fiber_main), *result[2];
    gate_arm("boost");
    /* The result is two words, which 32-bit ARM returns through a hidden first argument. */
    if (sizeof(void *) == 4)
        jump_fcontext(result, fiber, NULL);
    else
        jump_fcontext(fiber, NULL, NULL);
}
