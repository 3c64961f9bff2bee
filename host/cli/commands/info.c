#include "host/cli/commands/command_table.h"
#include "host/cli/steps/load.h"
#include "host/output/json.h"
#include "host/views/summary/summary.h"

static const struct option_spec specs[] = {
    {"json", 0, NULL, "print JSON", option_flag, 0},
    {0},
};
static const struct option_group group = {"Options", specs};

static struct error *run(int argc, char **argv, int *status __attribute__((unused)))
{
    bool json = false;
    AUTO(symbol_options_deinit) struct symbol_options symbols = {0};
    const struct option_binding bindings[] = {{&group, &json}, {&symbol_group, &symbols}, {0}};
    const char *path;
    TRY(options_parse_file(&info_command, bindings, argc, argv, &path));

    AUTO_PROFILE struct profile profile = {0};
    TRY(load_profile(path, &symbols, &profile));
    if (json)
        info_print_json(&profile, stdout);
    else
        info_print(&profile, stdout);
    return NULL;
}

const struct command info_command = {
    .name = "info",
    .summary = "show what was recorded, what was lost or cut, and where symbols came from",
    .usage = "[FILE] [OPTION]...",
    .description = "Describes FILE (default: " DEFAULT_CAPTURE "): its losses and cut stacks, the "
                   "device, and for each\nprogram and library where its symbols were looked for.\n",
    .examples = "farstack info\n"
                "farstack info run.fstk --symbols build/ --json\n",
    .run = run,
};
