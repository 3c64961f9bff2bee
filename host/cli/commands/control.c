#include "host/cli/commands/command_table.h"
#include "host/cli/options/options.h"
#include "host/session/control_client.h"
#include "host/session/control_socket.h"
#include "shared/base/clock.h"

static const struct option_spec specs[] = {
    {"timeout", 0, "SECONDS", "give up after this long (default: 60, and never for stop)",
     option_seconds, 0},
    {0},
};
static const struct option_group group = {"Options", specs};

static struct error *run(int argc, char **argv, int *status __attribute__((unused)))
{
    uint64_t timeout = 0;
    struct operands operands;
    TRY(options_parse(&control_command, (const struct option_binding[]){{&group, &timeout}, {0}},
                      argc, argv, &operands));
    if (operands.count < 2 || operands.count > 3)
        return usage_error(&control_command, "give a socket and an action");
    const char *action = operands.items[1], *name = operands.items[2];
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "%s%s%s", action, name ? " " : "", name ?: "");
    TRY(error_remedy(control_check_line(buffer_string(&line)), "see 'farstack control --help'"));

    uint64_t deadline = !timeout && !strcmp(action, "stop")
                            ? UINT64_MAX
                            : clock_now() + (timeout ?: 60 * NS_PER_SECOND);
    return control_client_send(operands.items[0], buffer_string(&line), deadline);
}

const struct command control_command = {
    .name = "control",
    .summary = "steer a running recording from a script",
    .usage = "SOCKET (wait | pause | resume | mark NAME | stop) [OPTION]...",
    .description =
        "Talks to `farstack record --control SOCKET`, and returns once every device has acted.\n"
        "wait returns when sampling has started, and stop when the capture is written. A marker\n"
        "is timed on the device; report and export choose by it with --marker.\n",
    .examples = "farstack record --control ctl --paused -a & farstack control ctl wait\n"
                "farstack control ctl resume\n"
                "farstack control ctl mark login\n"
                "farstack control ctl stop\n",
    .run = run,
};
