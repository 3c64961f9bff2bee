/*
 * The one error type. A function that can fail returns NULL, or an error that the caller owns.
 * A message reads "what failed: cause; remedy", with no full stop.
 */
#pragma once

#include "shared/base/alloc.h"

struct error {
    char *message;
    int errnum; /* the errno behind it, or 0 */
    int status; /* the exit status that it asks for, or 0 for the command's usual one */
};

struct error *error_create(const char *format, ...) PRINTF_LIKE(1, 2)
    __attribute__((returns_nonnull));

/* "MESSAGE: strerror(errnum)". */
struct error *error_errno(int errnum, const char *format, ...) PRINTF_LIKE(2, 3)
    __attribute__((returns_nonnull));

/* These three return the error that they were given, and let NULL pass. */
struct error *error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
struct error *error_remedy(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
struct error *error_with_status(struct error *error, int status);

void error_destroy(struct error *error);

static inline void error_destroy_at(struct error **error)
{
    error_destroy(TAKE(*error));
}
#define AUTO_ERROR AUTO(error_destroy_at)

/* Returns from the calling function if `call` yields an error. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error_ = (call);                                                         \
        if (try_error_)                                                                            \
            return try_error_;                                                                     \
    } while (0)

/* Where a module reports trouble that does not stop it. A zeroed sink discards. */
struct warning_sink {
    void (*emit)(void *context, const char *message);
    void *context;
};

void warning_emit(const struct warning_sink *sink, const char *format, ...) PRINTF_LIKE(2, 3);
