#include "shared/base/error.h"

#include <string.h>

#define FORMAT_ARGUMENTS(format)                                                                   \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        char *formatted = must_vformat(format, arguments);                                         \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })

struct error *error_create(const char *format, ...)
{
    struct error *error = must_calloc(1, sizeof(*error));
    error->message = FORMAT_ARGUMENTS(format);
    return error;
}

struct error *error_errno(int errnum, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    struct error *error = error_create("%s: %s", text, strerror(errnum));
    error->errnum = errnum;
    return error;
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
    if (error) {
        AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
        AUTO_FREE char *old = error->message;
        error->message = must_format("%s: %s", text, old);
    }
    return error;
}

struct error *error_remedy(struct error *error, const char *format, ...)
{
    if (error) {
        AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
        AUTO_FREE char *old = error->message;
        error->message = must_format("%s; %s", old, text);
    }
    return error;
}

struct error *error_with_status(struct error *error, int status)
{
    if (error)
        error->status = status;
    return error;
}

void error_destroy(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}

void warning_emit(const struct warning_sink *sink, const char *format, ...)
{
    if (!sink || !sink->emit)
        return;
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    sink->emit(sink->context, text);
}
