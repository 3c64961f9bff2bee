/* This machine: starts the native agent as a child, on a socket pair and with a key for the run. */
#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "host/base/process.h"
#include "host/device/local_agent.h"
#include "host/device/transport_kinds.h"
#include "shared/base/file.h"

struct local_transport {
    struct transport base;
    int command_output;
};

static struct error *spawn_agent(struct local_transport *local, int socket, int key)
{
    AUTO_FREE char *path = local_agent_path();
    AUTO_FREE char *socket_number = must_format("%d", socket);
    AUTO_FREE char *key_path = must_format("/dev/fd/%d", key);
    char *arguments[] = {path, "--fd", socket_number, "--key-file", key_path, NULL};
    struct process_options options = {
        .arguments = arguments,
        .streams = {STDIN_FILENO, local->command_output, STDERR_FILENO},
        .kept = {socket, key}};
    return error_remedy(process_start(&options, &local->base.local_agent),
                        "keep it beside farstack, or on the PATH");
}

static struct error *local_connect(struct transport *transport,
                                   unsigned attempt __attribute__((unused)),
                                   const struct link_options *options, struct link **out)
{
    int sockets[2], key_pipe[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        return error_errno(errno, "cannot make a socket for the agent");
    AUTO_CLOSE int ours = sockets[0], theirs = sockets[1];
    if (pipe2(key_pipe, O_CLOEXEC))
        return error_errno(errno, "cannot make a pipe for the agent");
    AUTO_CLOSE int key_out = key_pipe[0], key_in = key_pipe[1];
    AUTO_FREE char *key = key_format(&transport->key);
    if (!file_write_all(key_in, key, strlen(key)))
        return error_errno(errno, "cannot give the agent its key");

    TRY(spawn_agent((struct local_transport *)transport, theirs, key_out));
    *out = link_adopt(transport->loop, take_fd(&ours), false, options);
    return NULL;
}

static void local_destroy(struct transport *transport)
{
    pid_t agent = transport->local_agent;
    if (agent > 0)
        TEMP_FAILURE_RETRY(waitpid(agent, NULL, 0));
    free(transport);
}

struct error *local_transport_create(const struct transport_options *options,
                                     struct transport **out)
{
    static const struct transport_ops ops = {local_connect, local_agent_explain, local_destroy};
    struct local_transport local = {.base = {.ops = &ops,
                                             .loop = options->loop,
                                             .name = "this machine",
                                             .routes = 1,
                                             .is_local = true},
                                    .command_output = options->command_output};
    TRY(key_generate(NULL, &local.base.key));
    *out = must_memdup(&local, sizeof(local));
    return NULL;
}
