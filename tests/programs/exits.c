/* Starts children that leave the kernel many pages to free as they exit. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    for (int i = 0; i < 8; i++) {
        if (fork() == 0) {
            for (int region = 0; region < 512; region++)
                mmap(NULL, 64 << 10, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}
