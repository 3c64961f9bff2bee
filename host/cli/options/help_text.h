/* The text of --help, wrapped to the terminal. */
#pragma once

#include <stdio.h>

#include "host/cli/options/option_spec.h"

#define FARSTACK_SUMMARY "a sampling profiler for ARM phones and boards, run from a workstation"
#define FARSTACK_DESCRIPTION                                                                       \
    "Profiles a device from this workstation: the device only captures, and all unwinding and "    \
    "naming happen here.\n"
#define FARSTACK_EXAMPLES                                                                          \
    "farstack record --device ssh://root@board --symbols build/ -- /opt/app\n"                     \
    "farstack report\n"

/* `farstack --help`. `commands` ends with a NULL. */
void help_print_overview(FILE *out, const struct command *const *commands);

/* `farstack COMMAND --help`, to the FILE that `out` points to. */
options_visitor help_print_command;

/* Takes the next line off `*rest`, which may be NULL. NULL after the last. The caller frees it. */
char *help_next_line(const char **rest);
