#include "shared/base/alloc.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static void *checked(void *memory)
{
    if (!memory) {
        fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
        _exit(2);
    }
    return memory;
}

static void *checked_block(void *memory, size_t size)
{
    if (checked(memory) && size >= ALLOC_HUGE_SIZE) {
        /*
         * Advise the whole mapping. Advising a part would split it, and realloc() could not move
         * it.
         */
        size_t lead = (uintptr_t)memory % getpagesize();
        madvise((char *)memory - lead, lead + malloc_usable_size(memory), MADV_HUGEPAGE);
    }
    return memory;
}

void *must_malloc(size_t size)
{
    return checked_block(malloc(size ? size : 1), size);
}

void *must_calloc(size_t count, size_t size)
{
    return checked_block(calloc(count ? count : 1, size ? size : 1), count * size);
}

void *must_reallocarray(void *memory, size_t count, size_t size)
{
    return checked_block(reallocarray(memory, count ? count : 1, size ? size : 1), count * size);
}

void *must_memdup(const void *bytes, size_t size)
{
    void *copy = must_malloc(size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *must_strdup(const char *string)
{
    return checked(strdup(string));
}

char *must_strndup(const char *string, size_t length)
{
    return checked(strndup(length ? string : "", length));
}

char *must_vformat(const char *format, va_list arguments)
{
    char *text;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *must_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = must_vformat(format, arguments);
    va_end(arguments);
    return text;
}
