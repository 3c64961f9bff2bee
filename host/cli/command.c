#include "host/cli/command.h"

#include "host/views/text.h"

static void print_warning(void *context __attribute__((unused)), const char *message)
{
    text_print_line(stderr, "farstack: warning: %s", message);
}

const struct warning_sink stderr_warnings = {print_warning, NULL};
