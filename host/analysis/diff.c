#include "host/analysis/diff.h"

#include <math.h>
#include <signal.h>

void diff_deinit(struct diff *diff)
{
    vector_deinit(&diff->captures);
    string_pool_deinit(&diff->strings);
    vector_deinit(&diff->functions);
    vector_deinit(&diff->ranking);
    path_tree_deinit(&diff->tree);
    vector_deinit(&diff->nodes);
    vector_deinit(&diff->warnings);
}

double diff_growth(double base, double now)
{
    return base > 0 ? now / base - 1 : now > 0 ? INFINITY : 0;
}

bool diff_was_stopped(const struct profile_recording *recording)
{
    uint32_t status = recording->exit_status;
    return status == 128 + SIGTERM || status == 128 + SIGKILL || status == 128 + SIGINT;
}

void diff_warn(struct diff *diff, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = must_vformat(format, arguments);
    va_end(arguments);
    vector_push(&diff->warnings, string_pool_keep(&diff->strings, text));
}
