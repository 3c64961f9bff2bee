#include <errno.h>
#include <poll.h>

#include "host/cli/commands/command_table.h"
#include "host/cli/options/options.h"
#include "host/session/control_socket.h"
#include "shared/base/clock.h"

enum { RETRY_MS = 20 };

static const struct option_spec specs[] = {
    {"timeout", 0, "SECONDS", "give up after this long (default: 60, and never for stop)",
     option_seconds, 0},
    {0},
};
static const struct option_group group = {"Options", specs};

static struct error *connect_to(const char *path, bool patient, uint64_t deadline, int *fd)
{
    struct sockaddr_un address;
    TRY(control_socket_address(path, &address));
    *fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    while (*fd < 0 || connect(*fd, (struct sockaddr *)&address, sizeof(address))) {
        if (!patient || (errno != ENOENT && errno != ECONNREFUSED) || clock_now() >= deadline)
            return error_remedy(error_errno(errno, "no recording answers at %s", path),
                                "start one with `farstack record --control %s`, and `wait` for it",
                                path);
        poll(NULL, 0, RETRY_MS);
    }
    return NULL;
}

static struct error *read_answer(int fd, uint64_t deadline)
{
    while (poll(&(struct pollfd){fd, POLLIN, 0}, 1, RETRY_MS) <= 0) {
        if (clock_now() >= deadline)
            return error_create("the recording did not answer in time; raise --timeout");
    }
    char line[CONTROL_LINE_MAX + 1] = "";
    if (read(fd, line, CONTROL_LINE_MAX) <= 0)
        return error_create("the recording has ended");
    line[strcspn(line, "\n")] = 0;
    const char *why = strchr(line, ' ');
    return !strcmp(line, "ok") ? NULL : error_create("%s", why ? why + 1 : line);
}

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
    buffer_put_u8(&line, '\n');

    uint64_t deadline = !timeout && !strcmp(action, "stop")
                            ? UINT64_MAX
                            : clock_now() + (timeout ?: 60 * NS_PER_SECOND);
    AUTO_CLOSE int fd = -1;
    TRY(connect_to(operands.items[0], !strcmp(action, "wait"), deadline, &fd));
    if (send(fd, line.bytes, line.size, MSG_NOSIGNAL) < 0)
        return error_create("the recording has ended");
    return read_answer(fd, deadline);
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
