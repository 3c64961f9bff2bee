#include "host/cli/commands/command_table.h"
#include "host/cli/options/device_list.h"
#include "host/session/device_query.h"
#include "host/session/session.h"
#include "host/views/device/event_table.h"

struct settings {
    const char *pattern;
    bool json;
    size_t shown;
};

static const struct option_spec specs[] = {
    {"json", 0, NULL, "print JSON", option_flag, offsetof(struct settings, json)},
    {0},
};
static const struct option_group group = {"Output", specs};

static void take(void *context, const struct message *answer)
{
    struct settings *settings = context;
    session_tell_notices(answer, &stderr_warnings);
    settings->shown = event_table_print(answer, settings->pattern, settings->json, stdout);
}

static struct error *run(int argc, char **argv, int *status __attribute__((unused)))
{
    struct settings settings = {0};
    struct device_query query = {.topic = "events",
                                 .device.command_output = STDERR_FILENO,
                                 .warnings = stderr_warnings,
                                 .take = take,
                                 .context = &settings};
    const struct option_binding bindings[] = {
        {&single_device_group, &query.device}, {&group, &settings}, {0}};
    struct operands operands;
    TRY(options_parse(&list_command, bindings, argc, argv, &operands));
    if (operands.count > 1)
        return usage_error(&list_command, "give at most one pattern, in quotes");
    settings.pattern = operands.items[0];
    TRY(device_query_run(&query));
    if (!settings.shown && settings.pattern)
        warning_emit(&stderr_warnings, "no event matches \"%s\"", settings.pattern);
    return NULL;
}

const struct command list_command = {
    .name = "list",
    .summary = "show the events that a device can sample and count",
    .usage = "[--device URL] [PATTERN] [--json]",
    .description =
        "Shows the events that the device's kernel opens for the agent's user. PATTERN is part of\n"
        "a name, a glob, or a kind: hardware, cache, software, pmu or tracepoint. Without one,\n"
        "tracepoints are shown by group.\n",
    .examples = "farstack list --device ssh://root@board\n"
                "farstack list --device adb:// 'sched:*'\n",
    .run = run,
};
