/* Shapes that spin in a signal handler. Each handler ends the process. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shapes.h"

static volatile sig_atomic_t waiting;
static void (*volatile alarm_work)(void);
static int *volatile nowhere;

FRAME static void on_alarm(int number)
{
    if (!waiting)
        return;
    alarm_work();
    _exit(0);
}

FRAME static void wait_for_signal(void)
{
    for (;;)
        waiting = 1;
}

static void start_alarms(void (*work)(void))
{
    alarm_work = work;
    signal(SIGALRM, on_alarm);
    ualarm(2000, 2000);
}

/* Faults in its first instruction, unless that one signs or marks a branch target. One byte
 * before it lies another function. */
FRAME static int load(volatile int *address)
{
    return *address;
}

FRAME static void fault(void)
{
    load(nowhere);
}

FRAME static void on_fault(int number, siginfo_t *details, void *context)
{
    spin();
    _exit(0);
}

/* SA_SIGINFO gives a 32-bit task the other of its two kinds of signal frame. */
static void catch_faults(int flags)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | flags};
    REQUIRE(sigaction(SIGSEGV, &action, NULL) == 0);
}

/* A signal frame has room for registers that it may never write. */
FRAME static void touch_stack(void)
{
    volatile char below[48 << 10];
    for (size_t i = 0; i < sizeof(below); i += 512)
        below[i] = 0;
}

SHAPE(signal)
{
    touch_stack();
    gate_arm("signal");
    start_alarms(spin);
    wait_for_signal();
}

SHAPE(nested_signal)
{
    touch_stack();
    gate_arm("nested_signal");
    catch_faults(0);
    start_alarms(fault);
    wait_for_signal();
}

SHAPE(sigaltstack)
{
    enum { SIZE = 128 << 10, GUARD = 64 << 10 };
    char *memory = mmap(NULL, SIZE + GUARD, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    REQUIRE(memory != MAP_FAILED && mprotect(memory + SIZE, GUARD, PROT_NONE) == 0);
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIZE}, NULL) == 0);
    gate_arm("sigaltstack");
    catch_faults(SA_ONSTACK);
    fault();
}
