/* A subcommand. To add one, define NAME_command in NAME.c and list it in commands.def. */
#pragma once

#include <stdbool.h>

#include "shared/base/error.h"

#define DEFAULT_CAPTURE "profile.fstk"

enum { STATUS_ERROR = 2 };

struct command {
    const char *name;
    const char *summary;     /* one line, for `farstack --help` */
    const char *usage;       /* what follows "farstack NAME" */
    const char *description; /* or NULL; lines end in newlines, here and in `examples` */
    const char *examples;
    bool takes_command; /* options end at the first operand */

    /*
     * argv[0] is the command's name. `*status`, at first 0, is the exit status without an error.
     * It does nothing lasting before it calls options_parse(), and returns that call's error: the
     * man pages and the completions learn its options that way.
     */
    struct error *(*run)(int argc, char **argv, int *status);
};

/* Prints "farstack: warning: MESSAGE" to standard error, without control characters. */
extern const struct warning_sink stderr_warnings;
