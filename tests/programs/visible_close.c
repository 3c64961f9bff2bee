/*
 * Linked in under ThreadSanitizer, with --wrap=syscall. libuv closes a socket by a raw system call.
 * Unseen, that makes the next file of the same number look like a race with the socket.
 */
#include <sys/syscall.h>
#include <unistd.h>

long __real_syscall(long number, ...);

/* Weak, as the fuzz targets have one of their own. */
__attribute__((weak)) long __wrap_syscall(long number, long a, long b, long c, long d, long e,
                                          long f)
{
    return number == SYS_close ? close(a) : __real_syscall(number, a, b, c, d, e, f);
}
