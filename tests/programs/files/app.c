/*
 * Spends 0.15 s of CPU in work.c.
 *
 *   app LIBRARY
 *   app ARCHIVE OFFSET SIZE ENTRY      maps a stored member, as Android's loader does
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>

#include "../shapes/gate.h"

static void *map_member(char **arguments)
{
    int fd = open(arguments[0], O_RDONLY);
    char *base = mmap(NULL, strtoul(arguments[2], NULL, 0), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd,
                      strtol(arguments[1], NULL, 0));
    REQUIRE(base != MAP_FAILED);
    return base + strtoul(arguments[3], NULL, 0);
}

FRAME static void drive(void (*work)(void))
{
    for (clock_t end = clock() + CLOCKS_PER_SEC * 15 / 100; clock() < end;)
        work();
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2 || argc == 5);
    void *work = argc == 2 ? dlsym(dlopen(argv[1], RTLD_NOW), "work_entry") : map_member(argv + 1);
    REQUIRE(work);
    drive((void (*)(void))work);
    return 0;
}
