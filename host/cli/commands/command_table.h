/* All the subcommands, from commands.def. */
#pragma once

#include "host/cli/options/command.h"

#define COMMAND(name) extern const struct command name##_command;
#include "host/cli/commands/commands.def"
#undef COMMAND

extern const struct command *const all_commands[]; /* up to a NULL */

/* NULL if there is none of that name. */
const struct command *command_find(const char *name);

/* The error for a word that is no command, with the one that may have been meant. */
struct error *command_unknown(const char *word);
