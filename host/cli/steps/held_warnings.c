#include "host/cli/steps/held_warnings.h"

#include <stdio.h>

#include "host/cli/options/command.h"

enum { MAX_WARNINGS = 200 };

void held_warnings_deinit(struct held_warnings *warnings)
{
    string_pool_deinit(&warnings->messages);
}

static void print_waiting(struct held_warnings *warnings)
{
    while (!warnings->holding && warnings->printed < warnings->messages.strings.count)
        warning_emit(&stderr_warnings, "%s",
                     string_pool_get(&warnings->messages, ++warnings->printed));
}

static void add(void *context, const char *message)
{
    struct held_warnings *warnings = context;
    flockfile(stderr);
    string_pool_intern(&warnings->messages, warnings->messages.strings.count < MAX_WARNINGS
                                                ? message
                                                : "further warnings are left out");
    print_waiting(warnings);
    funlockfile(stderr);
}

struct warning_sink held_warnings_sink(struct held_warnings *warnings)
{
    return (struct warning_sink){add, warnings};
}

void held_warnings_hold(struct held_warnings *warnings, bool holding)
{
    flockfile(stderr);
    warnings->holding = holding;
    print_waiting(warnings);
    funlockfile(stderr);
}

char *held_warnings_summary(struct held_warnings *warnings)
{
    flockfile(stderr);
    size_t count = warnings->messages.strings.count, held = count - warnings->printed;
    const char *newest = string_pool_get(&warnings->messages, count);
    char *summary = held > 1 ? must_format("%zu warnings, printed on exit: %s", held, newest)
                    : held   ? must_format("Warning: %s", newest)
                             : NULL;
    funlockfile(stderr);
    return summary;
}
