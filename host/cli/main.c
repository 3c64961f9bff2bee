#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "host/cli/command.h"
#include "host/views/text.h"

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "host/cli/commands.def"
#undef COMMAND
    NULL,
};

static void print_help(FILE *out)
{
    fputs("Usage: farstack COMMAND [OPTION]...\n\n"
          "Profiles a device from this workstation: the device only captures, and all unwinding\n"
          "and naming happen here.\n\nCommands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
    fputs("\n'farstack COMMAND --help' lists a command's options, with examples.\n"
          "'farstack --version' prints the version.\n",
          out);
}

static const struct command *find_command(const char *name)
{
    for (const struct command *const *command = commands; *command; command++) {
        if (!strcmp((*command)->name, name))
            return *command;
    }
    return NULL;
}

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
    const struct command *command = find_command(name);
    if (!command)
        return finish(error_create("unknown %s '%s'; 'farstack --help' lists the commands",
                                   name[0] == '-' ? "option" : "command", name),
                      0);
    int status = 0;
    struct error *error = command->run(argc, argv, &status);
    return finish(error, status);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return STATUS_ERROR;
    }
    const char *word = argv[1];
    if (!strcmp(word, "help") && argc > 2)
        return run(argv[2], 2, (char *[]){argv[2], "--help", NULL});
    if (!strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h"))
        print_help(stdout);
    else if (!strcmp(word, "--version"))
        puts("farstack " FARSTACK_VERSION);
    else
        return run(word, argc - 1, argv + 1);
    return finish(NULL, 0);
}
