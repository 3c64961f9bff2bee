/*
 * copied HOW SECONDS
 *
 * Replaces its own code with anonymous memory, prints "ready", and spins in main > middle > leaf.
 *
 *   moved    a copy is moved over all of the code
 *   writable a part of the code is mapped anew as data, filled, and made executable
 *   other    the same, but it is filled with other code
 */
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "../shapes/gate.h"

/* The largest page of any kernel. */
enum { PAGE = 1 << 16 };

extern char _init[], etext[], __start_hot[], __start_other[];
static volatile unsigned long sink;

FRAME __attribute__((section("hot"), aligned(PAGE))) static void leaf(void)
{
    for (int i = 0; i < 1000000; i++)
        sink += i;
}

FRAME __attribute__((section("other"), aligned(PAGE))) static void impostor(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        continue;
}

FRAME static void middle(double seconds)
{
    while (clock() < seconds * CLOCKS_PER_SEC)
        leaf();
}

static char *map_data(char *place, size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED : 0);
    char *memory = mmap(place, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    size_t page = getpagesize();
    if (!strcmp(argv[1], "moved")) {
        char *code = _init - (size_t)_init % page;
        size_t size = (etext - code + page - 1) / page * page;
        char *copy = memcpy(map_data(NULL, size), code, size);
        __builtin___clear_cache(copy, copy + size);
        REQUIRE(!mprotect(copy, size, PROT_READ | PROT_WRITE | PROT_EXEC));
        REQUIRE(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code);
        REQUIRE(!mprotect(code, size, PROT_READ | PROT_EXEC));
    } else {
        char *source = strcmp(argv[1], "other") ? __start_hot : __start_other;
        char *copy = memcpy(map_data(NULL, page), source, page);
        memcpy(map_data(__start_hot, page), copy, page);
        __builtin___clear_cache(__start_hot, __start_hot + page);
        REQUIRE(!mprotect(__start_hot, page, PROT_READ | PROT_EXEC));
    }
    dprintf(1, "ready\n");
    middle(atof(argv[2]));
    return 0;
}
