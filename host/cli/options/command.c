#include "host/cli/options/command.h"

#include "host/output/text.h"

static void print_warning(void *context __attribute__((unused)), const char *message)
{
    text_print_line(stderr, "farstack: warning: %s", message);
}

const struct warning_sink stderr_warnings = {print_warning, NULL};
