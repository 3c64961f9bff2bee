#include "host/cli/commands/command_table.h"
#include "host/cli/commands/manual.h"
#include "host/cli/options/help_text.h"
#include "host/cli/options/options.h"

static const struct option_spec specs[] = {
    {"man", 0, "DIR", "write the man pages of all commands and of the agent into DIR",
     option_string, 0},
    {0},
};
static const struct option_group group = {"Options", specs};

static struct error *run(int argc, char **argv, int *status __attribute__((unused)))
{
    const char *folder = NULL;
    struct operands operands;
    TRY(options_parse(&help_command, (const struct option_binding[]){{&group, &folder}, {0}}, argc,
                      argv, &operands));
    if (folder)
        return operands.count ? usage_error(&help_command, "--man takes no command")
                              : manual_write(folder);
    if (!operands.count) {
        help_print_overview(stdout, all_commands);
        return NULL;
    }
    const struct command *command = command_find(operands.items[0]);
    if (!command)
        return command_unknown(operands.items[0]);
    options_inspect(command, help_print_command, stdout);
    return NULL;
}

const struct command help_command = {
    .name = "help",
    .summary = "describe a command, or write the man pages",
    .usage = "[COMMAND | --man DIR]",
    .description = "Prints what `farstack COMMAND --help` does, or else lists the commands.\n",
    .examples = "farstack help record\n"
                "farstack help --man man1 && man -l man1/farstack-record.1\n",
    .run = run,
};
