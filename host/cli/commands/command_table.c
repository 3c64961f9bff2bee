#include "host/cli/commands/command_table.h"

#include <string.h>

#include "host/base/suggestion.h"

const struct command *const all_commands[] = {
#define COMMAND(name) &name##_command,
#include "host/cli/commands/commands.def"
#undef COMMAND
    NULL,
};

const struct command *command_find(const char *name)
{
    for (const struct command *const *command = all_commands; *command; command++) {
        if (!strcmp((*command)->name, name))
            return *command;
    }
    return NULL;
}

static const char *suggest_command(const char *word)
{
    /* The names that other profilers use for these commands. */
    static const char *const synonyms[][2] = {
        {"script", "export"},        {"flamegraph", "export"}, {"compare", "diff"},
        {"disassemble", "annotate"}, {"version", "--version"}, {"profile", "record"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++) {
        if (!strcmp(word, synonyms[i][0]))
            return synonyms[i][1];
    }
    struct suggestion suggestion = {.word = word};
    for (const struct command *const *command = all_commands; *command; command++)
        suggestion_offer(&suggestion, (*command)->name);
    suggestion_offer(&suggestion, "--help");
    suggestion_offer(&suggestion, "--version");
    return suggestion.best;
}

struct error *command_unknown(const char *word)
{
    const char *meant = suggest_command(word), *kind = *word == '-' ? "option" : "command";
    if (meant)
        return error_create("unknown %s '%s'; did you mean '%s'?", kind, word, meant);
    return error_create("unknown %s '%s'; %s'farstack --help' lists the commands", kind, word,
                        *word == '-' ? "options follow the command, and " : "");
}
