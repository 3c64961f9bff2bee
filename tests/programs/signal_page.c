/* Spins in two nested handlers that have no restorer, and so return to the kernel's [sigpage]. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FRAME __attribute__((noipa)) static

static void catch_without_restorer(int number, void (*handler)(int), unsigned long flags)
{
    struct {
        void (*handler)(int);
        unsigned long flags, restorer, mask[2];
    } action = {handler, flags, 0, {0}};
    syscall(SYS_rt_sigaction, number, &action, NULL, sizeof(action.mask));
}

FRAME void spin(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        ;
}

FRAME void on_trap(int number)
{
    for (int i = 0; i < 100; i++)
        spin();
    _exit(0);
}

FRAME void on_fault(int number)
{
    __builtin_trap();
}

FRAME int load(volatile int *address)
{
    return *address;
}

/* A signal frame has room for registers that it may never write. */
FRAME void touch_stack(void)
{
    volatile char below[16 << 10];
    for (size_t i = 0; i < sizeof(below); i += 512)
        below[i] = 0;
}

int main(void)
{
    touch_stack();
    catch_without_restorer(SIGSEGV, on_fault, 0);
    catch_without_restorer(SIGILL, on_trap, SA_SIGINFO);
    return load(NULL);
}
