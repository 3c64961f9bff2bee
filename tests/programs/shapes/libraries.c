/* Shapes that pass through other files. */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "shapes.h"

typedef void spinner(volatile enum gate *);

void nothing(void);
void framed_outer(void (*callback)(void));
void bare_outer(void (*callback)(void));

FRAME static int compare(const void *a, const void *b)
{
    if (gate == GATE_ARMED)
        spin();
    return *(const int *)a - *(const int *)b;
}

SHAPE(qsort)
{
    int numbers[] = {5, 3, 8, 1, 9, 2, 7, 4};
    gate_arm("qsort");
    qsort(numbers, sizeof(numbers) / sizeof(*numbers), sizeof(*numbers), compare);
}

/* The first call of each loop is made ahead of it, because it binds the symbol. */
SHAPE(vdso)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    gate_arm("vdso");
    HOT_LOOP (gate) {
        clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

/*
 * QEMU takes an interrupt at a stub only if the jump to it leaves a page. bfd puts the stubs before
 * the code, and lld after it, where written_frames.S fills the last page.
 */
static void shape_plt(void) __attribute__((aligned(4096)));

SHAPE(plt)
{
    nothing();
    gate_arm("plt");
    HOT_LOOP (gate) {
        nothing();
    }
}

FRAME static void callback(void)
{
    spin();
}

SHAPE(framed_library)
{
    gate_arm("framed_library");
    framed_outer(callback);
}

SHAPE(bare_library)
{
    gate_arm("bare_library");
    bare_outer(callback);
}

static spinner *find(void *library, const char *name)
{
    REQUIRE(library);
    spinner *function = (spinner *)dlsym(library, name);
    REQUIRE(function);
    return function;
}

SHAPE(dlopen)
{
    gate_arm("dlopen");
    void *library = dlopen("./liba.so", RTLD_NOW);
    spinner *before = find(library, "a_first");
    before(&gate);

    gate_arm("after_dlclose");
    REQUIRE(dlclose(library) == 0);
    spinner *after = find(dlopen("./libb.so", RTLD_NOW), "b_first");
    REQUIRE(after == before);
    after(&gate);
}

static off_t file_offset(uintptr_t address)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    uintptr_t start, end, offset;
    do {
        REQUIRE(fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %*s %" SCNxPTR "%*[^\n]", &start, &end,
                       &offset) == 3);
    } while (address < start || address >= end);
    fclose(maps);
    return address - start + offset;
}

/* Maps one page of libb over the middle of liba. */
SHAPE(overlay)
{
    void *library = dlopen("./liba.so", RTLD_NOW);
    spinner *second = find(library, "a_second");
    uintptr_t page = (uintptr_t)second & -(uintptr_t)getpagesize();
    REQUIRE(mmap((void *)page, getpagesize(), PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
                 open("./libb.so", O_RDONLY), file_offset(page)) != MAP_FAILED);
    gate_arm("below_overlay");
    find(library, "a_first")(&gate);
    gate_arm("in_overlay");
    second(&gate);
    gate_arm("above_overlay");
    find(library, "a_third")(&gate);
}
