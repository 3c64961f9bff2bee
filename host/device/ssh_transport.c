/*
 * A device that the user's ssh reaches. One login, which may ask for a password, is shared by all
 * the commands of a run. Each connection is an `ssh -W`, so no port is opened on this machine.
 */
#include <errno.h>

#include "host/device/remote_agent.h"
#include "host/device/transport_kinds.h"
#include "shared/link/endpoint.h"

enum { NO_PORT = -1 };

struct ssh_transport {
    struct remote_agent remote;
    char *destination, *port; /* no port: as ssh's configuration says */
    char *folder, *control;   /* the shared login's socket */
    struct tool login, guard;
    /* A second login, made after a cut in the background, since it may outlast a handshake. */
    struct tool spare;
    char *spare_control;
    bool spare_was_used, needs_password;
};

static const char *const folders[] = {"/tmp", "/var/tmp", "$HOME", "/dev/shm", NULL};

static const struct advice advice[] = {
    {"Permission denied (", "check the user's name, and give ssh a key that the device accepts"},
    {"authentication failures", "name the device's key with IdentityFile in ~/.ssh/config"},
    {"Host key verification", "check the device's host key, and log in once with ssh to accept it"},
    {"resolve hostname", "check the name, or give its address"},
    {"Connection refused", "check the port, and that an ssh server runs on the device"},
    {NULL, "check that plain ssh can run a command there"},
};

static const char login_script[] = "echo " TOOL_MARK "; read -r _";

/*
 * $1 is the login's process, $2 its folder and $3 its socket. A login ends by itself with its last
 * command, but not while it asks for a password or the network is silent.
 */
static const char guard_script[] =
    "end() { for child in $(cat /proc/$1/task/$1/children); do end $child; done; kill $1; }; "
    "read -r _; i=0; "
    "while [ -S \"$3\" ] && kill -0 $1 && [ $((i += 1)) -le 150 ]; do sleep 0.02; done; "
    "end $1; rm -f \"$3\"*; rmdir \"$2\"";

static void add_common_words(const struct ssh_transport *ssh, const char *control,
                             string_list *words)
{
    /* These override settings that the user's configuration may have for interactive logins. */
    words_add(words, "-T", "-x", "-oClearAllForwardings=yes", "-oRemoteCommand=none",
              "-oPermitLocalCommand=no", "-oControlPersist=no", "-S", control, NULL);
    if (ssh->port)
        words_add(words, "-p", ssh->port, NULL);
    words_add(words, "--", ssh->destination, NULL);
}

/* Adds the options for every ssh after the first, which must not prompt. `option` may be NULL. */
static void add_quiet_words(const struct ssh_transport *ssh, const char *control, bool is_login,
                            const char *option, string_list *words)
{
    words_add(words, "env", "SSH_ASKPASS_REQUIRE=never", "ssh", "-oBatchMode=yes",
              is_login ? "-oControlMaster=yes" : "-oControlMaster=no", option, NULL);
    add_common_words(ssh, control, words);
}

static struct error *parse_address(struct ssh_transport *ssh, const char *address)
{
    const char *at = strrchr(address, '@');
    const char *endpoint = at ? at + 1 : address;
    AUTO_FREE char *host = NULL;
    int port = NO_PORT;
    AUTO_ERROR struct error *error = endpoint_parse(endpoint, NO_PORT, &host, &port);
    if (error || !*host || !port || at == address || *host == '-' || *address == '-' ||
        strchr(host, '/'))
        return error_create("\"%s\" is not a device; write ssh://[USER@]HOST[:PORT]",
                            ssh->remote.base.name);
    ssh->destination = must_format("%.*s%s", (int)(endpoint - address), address, host);
    ssh->port = port == NO_PORT ? NULL : must_format("%d", port);
    return NULL;
}

static struct error *log_in(struct ssh_transport *ssh)
{
    TRY(transport_make_folder(&ssh->folder));
    ssh->control = must_format("%s/ssh", ssh->folder);
    ssh->spare_control = must_format("%s2", ssh->control);
    AUTO(remote_shell_deinit) struct remote_shell first = {0};
    words_add(&first.words, "ssh", "-oControlMaster=yes", NULL);
    add_common_words(ssh, ssh->control, &first.words);
    TRY(remote_shell_start(&first, login_script, PROCESS_ON_TERMINAL, &ssh->login));

    AUTO(string_list_deinit) string_list arguments = {0};
    vector_push(&arguments, must_format("%d", ssh->login.pid));
    words_add(&arguments, ssh->folder, ssh->control, NULL);
    TRY(tool_start_guard(&ssh->guard, guard_script, &arguments, -1));
    AUTO_FREE char *greeting = tool_read_line(&ssh->login, TOOL_MARK);
    return greeting ? NULL : remote_shell_blame(&ssh->remote.shell, &ssh->login);
}

static struct error *renew_spare(struct ssh_transport *ssh)
{
    if (!ssh->spare_was_used && !tool_has_exited(&ssh->spare))
        return NULL;
    /* Repeated failed logins could get this machine banned. */
    AUTO_FREE char *complaint = tool_complaint(&ssh->spare);
    ssh->needs_password |= strstr(complaint, "Permission denied (") != NULL;
    tool_deinit(&ssh->spare);
    unlink(ssh->spare_control);
    ssh->spare_was_used = false;
    if (ssh->needs_password)
        return NULL;
    AUTO(remote_shell_deinit) struct remote_shell shell = {0};
    add_quiet_words(ssh, ssh->spare_control, true, "-oConnectTimeout=20", &shell.words);
    return remote_shell_start(&shell, login_script, PROCESS_BOUND, &ssh->spare);
}

/* After a cut, the first login may be dead, hung, or about to recover. */
static struct error *choose_login(struct ssh_transport *ssh, unsigned attempt, const char **control)
{
    if (!ssh->spare_was_used && !tool_has_exited(&ssh->spare) &&
        !access(ssh->spare_control, F_OK)) {
        ssh->spare_was_used = true;
        *control = ssh->spare_control;
        return NULL;
    }
    bool is_alive = !tool_has_exited(&ssh->login);
    if (!is_alive || attempt > 1 || ssh->spare_was_used)
        TRY(renew_spare(ssh));
    if (is_alive)
        return NULL;
    if (!ssh->needs_password)
        return error_create("ssh could not log in again in time; a longer --reconnect-for waits "
                            "out more");
    struct error *error = error_create("ssh has ended, and cannot log in again without a password; "
                                       "give it a key, and a recording will outlive that");
    error->errnum = EKEYREJECTED;
    return error;
}

static struct error *ssh_connect(struct transport *transport, unsigned attempt,
                                 const struct link_options *options, struct link **out)
{
    struct ssh_transport *ssh = (struct ssh_transport *)transport;
    struct remote_agent *remote = &ssh->remote;
    bool relays = remote_agent_choose_relay(remote, attempt);
    const char *control = ssh->control;
    if (transport->has_answered)
        TRY(choose_login(ssh, attempt, &control));
    AUTO_FREE char *forward = relays ? NULL : must_format("-W127.0.0.1:%s", remote->place);
    AUTO(remote_shell_deinit) struct remote_shell shell = {0};
    add_quiet_words(ssh, control, false, forward, &shell.words);
    TRY(relays ? remote_agent_start_relay(remote, &shell)
               : tool_start(&remote->tunnel, &shell.words, PROCESS_BOUND));
    *out = remote_agent_link(remote, options);
    return NULL;
}

static void ssh_destroy(struct transport *transport)
{
    struct ssh_transport *ssh = (struct ssh_transport *)transport;
    remote_agent_deinit(&ssh->remote);
    tool_deinit(&ssh->spare);
    /* The agent has gone, so the guard has nothing to wait for. */
    if (ssh->control)
        unlink(ssh->control);
    tool_finish(&ssh->guard);
    tool_deinit(&ssh->guard);
    remote_agent_finish_tool(&ssh->remote, &ssh->login);
    tool_deinit(&ssh->login);
    if (ssh->folder)
        rmdir(ssh->folder);
    free(ssh->destination);
    free(ssh->port);
    free(ssh->folder);
    free(ssh->control);
    free(ssh->spare_control);
    free(ssh);
}

struct error *ssh_transport_create(const struct transport_options *options, const char *address,
                                   struct transport **out)
{
    static const struct transport_ops ops = {ssh_connect, remote_agent_explain, ssh_destroy};
    struct ssh_transport *ssh = must_calloc(1, sizeof(*ssh));
    remote_agent_init(&ssh->remote, &ops, options, advice);
    AUTO(transport_destroy_at) struct transport *transport = &ssh->remote.base;
    TRY(parse_address(ssh, address));
    if (!tool_exists("ssh"))
        return error_create("cannot reach %s: there is no ssh on the PATH; install openssh-client",
                            options->device);
    TRY(log_in(ssh));
    add_quiet_words(ssh, ssh->control, false, NULL, &ssh->remote.shell.words);
    TRY(remote_agent_start(&ssh->remote, options, folders));
    *out = TAKE(transport);
    return NULL;
}
