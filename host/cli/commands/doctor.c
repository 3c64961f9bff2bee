#include "host/cli/commands/command_table.h"
#include "host/cli/options/device_list.h"
#include "host/session/device_query.h"
#include "host/views/device/diagnosis.h"

static const struct option_spec specs[] = {
    {"json", 0, NULL, "print JSON", option_flag, 0},
    {0},
};
static const struct option_group group = {"Output", specs};

static void take(void *context, const struct message *answer)
{
    diagnosis_init(context, answer);
}

static struct error *run(int argc, char **argv, int *status)
{
    bool json = false;
    AUTO(diagnosis_deinit) struct diagnosis diagnosis = {0};
    struct device_query query = {.topic = "limits",
                                 .device.command_output = STDERR_FILENO,
                                 .warnings = stderr_warnings,
                                 .take = take,
                                 .context = &diagnosis};
    const struct option_binding bindings[] = {
        {&single_device_group, &query.device}, {&group, &json}, {0}};
    struct operands operands;
    TRY(options_parse(&doctor_command, bindings, argc, argv, &operands));
    if (operands.count)
        return usage_error(&doctor_command, "name the device with --device");
    TRY(device_query_run(&query));
    diagnosis_print(&diagnosis, json, stdout);
    *status = !diagnosis_allows_sampling(&diagnosis);
    return NULL;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "show what a device allows, and how to lift each limit",
    .usage = "[--device URL] [--json]",
    .description = "Tries what a recording would do, and changes nothing. The exit status is 1 if "
                   "nothing can\nbe sampled.\n",
    .examples = "farstack doctor\n"
                "farstack doctor --device adb://\n",
    .run = run,
};
