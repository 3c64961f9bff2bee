#include <errno.h>
#include <fcntl.h>

#include "host/cli/commands/command_table.h"
#include "host/cli/options/options.h"
#include "shared/base/file.h"
#include "shared/link/key.h"

struct settings {
    const char *output, *name;
};

static const struct option_spec specs[] = {
    {"output", 'o', "FILE", "where to write the key; it must not exist yet", option_string,
     offsetof(struct settings, output)},
    {"name", 0, "NAME", "the key's identity, which is not secret (default: a random one)",
     option_string, offsetof(struct settings, name)},
    {0},
};
static const struct option_group group = {"Options", specs};

static struct error *write_key(const char *path, const struct key *key)
{
    AUTO_FREE char *text = key_format(key);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && file_write_all(fd, text, strlen(text)))
        return NULL;
    struct error *error = error_errno(errno, "cannot write %s", path);
    if (fd >= 0)
        unlink(path);
    return error_remedy(error, error->errnum == EEXIST
                                   ? "a key is never replaced, so remove it first"
                                   : "choose another place with -o");
}

static struct error *run(int argc, char **argv, int *status __attribute__((unused)))
{
    struct settings settings = {0};
    struct operands operands;
    TRY(options_parse(&keygen_command, (const struct option_binding[]){{&group, &settings}, {0}},
                      argc, argv, &operands));
    if (!settings.output || operands.count)
        return usage_error(&keygen_command, "name the key's file with -o");
    struct key key;
    TRY(key_generate(settings.name, &key));
    return write_key(settings.output, &key);
}

const struct command keygen_command = {
    .name = "keygen",
    .summary = "make the key that a host and an agent share",
    .usage = "-o FILE [--name NAME]",
    .description =
        "Whoever has the key can run commands as the agent's user. Give the same file to the\n"
        "agent and to `farstack record`, with --key-file.\n",
    .examples = "farstack keygen -o lab.key\n",
    .run = run,
};
