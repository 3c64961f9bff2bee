/*
 * Allocation that cannot fail, and scope-bound release.
 *
 * Running out of memory ends the process with status 2. Sizes that come from outside are
 * therefore checked against a limit before they get here.
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

/* From this size on, an allocation asks for huge pages. */
enum { ALLOC_HUGE_SIZE = 8 << 20 };

void *must_malloc(size_t size) __attribute__((returns_nonnull));
void *must_calloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *must_reallocarray(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
void *must_memdup(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *must_strdup(const char *string) __attribute__((returns_nonnull));
char *must_strndup(const char *string, size_t length) __attribute__((returns_nonnull));
char *must_format(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *must_vformat(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* Calls `function(&variable)` when the variable leaves its scope. */
#define AUTO(function) __attribute__((cleanup(function)))
#define AUTO_FREE AUTO(free_at)
#define AUTO_CLOSE AUTO(close_at)

/* Moves a pointer or a descriptor out of a variable that would release it. */
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __auto_type taken_ = (pointer);                                                            \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline void free_at(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_at(int *fd)
{
    if (*fd >= 0)
        close(take_fd(fd));
}
