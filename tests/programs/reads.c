/* Spends about half of its time in the kernel, under read_zeros(), and half in spin(). */
#include <fcntl.h>
#include <unistd.h>

static volatile long sink;

static void read_zeros(int fd)
{
    static char buffer[1 << 16];
    sink += read(fd, buffer, sizeof(buffer));
}

static void spin(void)
{
    for (int i = 0; i < 2000; i++)
        sink++;
}

int main(void)
{
    int fd = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 40000; i++) {
        read_zeros(fd);
        spin();
    }
    return 0;
}
