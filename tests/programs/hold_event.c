/*
 * Opens one idle perf event and leaves it to a child that never ends. The kernel patches its
 * scheduler's code when the first event of a task comes and when the last goes, and then never has
 * to again. docs/internals/testing.md says why the board wants that.
 */
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof(attr),
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .disabled = 1};
    if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0)
        return 1;
    if (fork() == 0) {
        for (;;)
            pause();
    }
    return 0;
}
