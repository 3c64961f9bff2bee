/* Preloaded into debuginfod, which has no option for the address that it listens on. */
#include <netinet/in.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int narrow_bind(int fd, const struct sockaddr *address, socklen_t size) __asm__("bind");

int narrow_bind(int fd, const struct sockaddr *address, socklen_t size)
{
    static const uint8_t mapped[16] = {[10] = 255, 255, 127, 0, 0, 1};
    if (address->sa_family == AF_INET6)
        memcpy(&((struct sockaddr_in6 *)address)->sin6_addr, mapped, sizeof(mapped));
    if (address->sa_family == AF_INET)
        ((struct sockaddr_in *)address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return (int)syscall(SYS_bind, fd, address, size);
}
