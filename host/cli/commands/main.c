#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "host/cli/commands/command_table.h"
#include "host/cli/options/help_text.h"
#include "host/output/text.h"

static struct error *flush_output(void)
{
    if (fflush(stdout))
        return error_errno(errno, "cannot write to standard output");
    return ferror(stdout) ? error_create("cannot write all of the output to standard output")
                          : NULL;
}

/* Reports the error, if there is one, and returns the exit status. */
static int finish(struct error *outcome, int status)
{
    AUTO_ERROR struct error *error = outcome ? outcome : flush_output();
    if (!error)
        return status;
    text_print_line(stderr, "farstack: %s", error->message);
    return error->status ? error->status : STATUS_ERROR;
}

static int run(const char *name, int argc, char **argv)
{
    const struct command *command = command_find(name);
    if (!command)
        return finish(command_unknown(name), 0);
    int status = 0;
    struct error *error = command->run(argc, argv, &status);
    return finish(error, status);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        help_print_overview(stderr, all_commands);
        return STATUS_ERROR;
    }
    signal(SIGXFSZ, SIG_IGN); /* a write then fails, as on a full disk */
    const char *word = argv[1];
    if (!strcmp(word, "--help") || !strcmp(word, "-h"))
        help_print_overview(stdout, all_commands);
    else if (!strcmp(word, "--version"))
        puts("farstack " FARSTACK_VERSION);
    else
        return run(word, argc - 1, argv + 1);
    return finish(NULL, 0);
}
