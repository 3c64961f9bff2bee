/*
 * This machine, with the agent as root. sudo passes on only the standard streams, and those are the
 * command's, so the agent finds its key and its host in a private folder.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "host/device/local_agent.h"
#include "host/device/tool.h"
#include "host/device/transport_kinds.h"
#include "shared/base/file.h"

enum { CHECK_MS = 50 };

struct sudo_transport {
    struct transport base;
    int socket;
};

struct meeting {
    char *folder, *key_path;
    struct sockaddr_un address;
    int listener;
    struct tool guard;
};

static void meeting_deinit(struct meeting *meeting)
{
    close_at(&meeting->listener);
    tool_finish(&meeting->guard);
    tool_deinit(&meeting->guard);
    free(meeting->key_path);
    free(meeting->folder);
}

static struct error *meeting_init(struct meeting *meeting, const struct key *key)
{
    TRY(transport_make_folder(&meeting->folder));
    TRY(tool_start_guard(&meeting->guard, "read -r _; rm -f \"$1/key\" \"$1/host\"; rmdir \"$1\"",
                         &(string_list){.items = &meeting->folder, .count = 1}, -1));
    meeting->key_path = must_format("%s/key", meeting->folder);
    AUTO_FREE char *text = key_format(key);
    AUTO_CLOSE int file = open(meeting->key_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || !file_write_all(file, text, strlen(text)))
        return error_errno(errno, "cannot write %s", meeting->key_path);

    struct sockaddr_un *address = &meeting->address;
    address->sun_family = AF_UNIX;
    snprintf(address->sun_path, sizeof(address->sun_path), "%s/host", meeting->folder);
    meeting->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (meeting->listener < 0 ||
        bind(meeting->listener, (struct sockaddr *)address, sizeof(*address)) ||
        listen(meeting->listener, 1))
        return error_errno(errno, "cannot listen on %s", address->sun_path);
    return NULL;
}

static struct error *spawn_sudo(struct sudo_transport *sudo, struct meeting *meeting,
                                int command_output)
{
    AUTO_FREE char *agent = local_agent_path();
    char *arguments[] = {
        "sudo", "--", agent, "--socket", meeting->address.sun_path, "--key-file", meeting->key_path,
        NULL};
    struct process_options options = {.arguments = arguments,
                                      .streams = {STDIN_FILENO, command_output, STDERR_FILENO}};
    return error_remedy(process_start(&options, &sudo->base.local_agent),
                        "install it, or run farstack as root");
}

/* Waits for as long as the user takes to type the password. */
static struct error *await_agent(struct sudo_transport *sudo, int listener)
{
    while (poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, CHECK_MS) <= 0) {
        if (waitpid(sudo->base.local_agent, NULL, WNOHANG)) {
            sudo->base.local_agent = 0;
            return error_create("cannot become root: sudo did not start the agent; give it the "
                                "password on a terminal, or run farstack as root");
        }
    }
    sudo->socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    return sudo->socket < 0 ? error_errno(errno, "cannot reach the agent") : NULL;
}

static struct error *sudo_connect(struct transport *transport,
                                  unsigned attempt __attribute__((unused)),
                                  const struct link_options *options, struct link **out)
{
    struct sudo_transport *sudo = (struct sudo_transport *)transport;
    *out = link_adopt(transport->loop, take_fd(&sudo->socket), false, options);
    return NULL;
}

static void sudo_destroy(struct transport *transport)
{
    struct sudo_transport *sudo = (struct sudo_transport *)transport;
    close_at(&sudo->socket);
    if (sudo->base.local_agent > 0)
        TEMP_FAILURE_RETRY(waitpid(sudo->base.local_agent, NULL, 0));
    free(sudo);
}

struct error *sudo_transport_create(const struct transport_options *options, struct transport **out)
{
    static const struct transport_ops ops = {sudo_connect, local_agent_explain, sudo_destroy};
    struct sudo_transport *sudo = must_calloc(1, sizeof(*sudo));
    sudo->base = (struct transport){
        .ops = &ops, .loop = options->loop, .name = "this machine", .routes = 1, .is_local = true};
    sudo->socket = -1;
    AUTO(transport_destroy_at) struct transport *transport = &sudo->base;
    TRY(key_generate(NULL, &transport->key));
    AUTO(meeting_deinit) struct meeting meeting = {.listener = -1};
    TRY(meeting_init(&meeting, &transport->key));
    TRY(spawn_sudo(sudo, &meeting, options->command_output));
    TRY(await_agent(sudo, meeting.listener));
    *out = TAKE(transport);
    return NULL;
}
