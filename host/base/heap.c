#include "host/base/heap.h"

#include <limits.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "shared/base/alloc.h"

void heap_use_huge_pages(void)
{
    enum { RESERVE = 64 << 20, USUAL_PAD = 128 << 10, HUGE_PAGE = 2 << 20 };
    struct rlimit space, data;
    if (getrlimit(RLIMIT_AS, &space) || space.rlim_cur != RLIM_INFINITY ||
        getrlimit(RLIMIT_DATA, &data) || data.rlim_cur != RLIM_INFINITY)
        return;
    mallopt(M_MMAP_THRESHOLD, ALLOC_HUGE_SIZE);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    mallopt(M_ARENA_MAX, 1);
    /*
     * One allocation makes the heap grow by the reserve, which costs only address space. With a
     * larger reserve, large vectors would come from the heap too, and could grow only by copying.
     */
    mallopt(M_TOP_PAD, RESERVE);
    char *before = sbrk(0);
    void *volatile trigger = malloc(HUGE_PAGE);
    free(trigger);
    mallopt(M_TOP_PAD, USUAL_PAD);
    char *start = before + (HUGE_PAGE - (uintptr_t)before % HUGE_PAGE), *end = sbrk(0);
    if (end > start)
        madvise(start, end - start, MADV_HUGEPAGE);
}
