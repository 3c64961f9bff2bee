/* An Android device, through the user's adb. It needs adb's second shell protocol: Android 7. */
#include "host/device/remote_agent.h"
#include "host/device/transport_kinds.h"
#include "shared/base/affix.h"
#include "shared/link/endpoint.h"

struct adb_transport {
    struct remote_agent remote;
    char *serial;
    struct tool forwarder;
    struct sockaddr_storage forwarded;
};

static const char *const shell_folders[] = {"/data/local/tmp", NULL};
/* run-as starts in the app's own folder, the only one from which it may run a program. */
static const char *const app_folders[] = {"$PWD", NULL};

static const struct advice advice[] = {
    {"more than one", "name one as adb://SERIAL, from `adb devices`"},
    {"no devices", "connect one, and turn on USB debugging"},
    {"' not found", "take a serial from `adb devices`; one on a network needs `adb connect` first"},
    {"unauthorized", "accept this computer on the device's screen"},
    {"offline", "plug it in again, or run `adb reconnect`"},
    {"permissions", "add a udev rule for the device, or join the group plugdev"},
    {"only supports allocating a pty", "farstack needs Android 7 or later"},
    {NULL, "check that `adb shell` works"},
};

/*
 * $1 is the serial and $2 the agent's port. adb forgets a forward when its device goes away, so
 * each line of input asks for it again.
 */
static const char forwarder_script[] =
    "port=$(adb -s \"$1\" forward tcp:0 tcp:$2 </dev/null) && [ \"$port\" ] || exit; "
    "echo " TOOL_MARK "$port; exec >/dev/null; "
    "while read -r _; do adb -s \"$1\" forward --no-rebind tcp:$port tcp:$2 </dev/null; done; "
    "adb -s \"$1\" forward --remove tcp:$port";

/* The serial is chosen once, so that plugging in another device later changes nothing. */
static struct error *find_device(struct adb_transport *adb, const char *serial)
{
    struct remote_shell *shell = &adb->remote.shell;
    if (*serial) {
        adb->serial = must_strdup(serial);
    } else {
        AUTO(string_list_deinit) string_list words = {0};
        AUTO_TOOL struct tool tool = {0};
        words_add(&words, "adb", "get-serialno", NULL);
        TRY(tool_start(&tool, &words, PROCESS_BOUND));
        /* Old versions announce on standard output that they start their server. */
        while ((adb->serial = tool_read_line(&tool, "")) && *adb->serial == '*')
            free(adb->serial);
        if (!adb->serial)
            return remote_shell_blame(shell, &tool);
    }
    words_add(&shell->words, "adb", "-s", adb->serial, "shell", "-T", NULL);
    return NULL;
}

/* Where SELinux has hooks for perf events, the property is 1 and means nothing. */
static struct error *check_hardening(const struct adb_transport *adb, bool *is_root)
{
    AUTO_REPLY struct shell_reply reply = {0};
    TRY(remote_shell_ask(&adb->remote.shell,
                         "echo " TOOL_MARK "$(id -u),$(getprop security.perf_harden),"
                         "$(cat /proc/sys/kernel/perf_event_paranoid)",
                         NULL, &reply));
    *is_root = has_prefix(reply.answer, "0,");
    if (*is_root || !strstr(reply.answer, ",1,3"))
        return NULL;
    return error_create("%s allows no profiling: security.perf_harden is 1; run `adb -s %s shell "
                        "setprop security.perf_harden 0`",
                        adb->remote.base.name, adb->serial);
}

/* If no package has the name, it is a native process, and run-as is not used. */
static struct error *become_app(struct adb_transport *adb, const char *app)
{
    /* An app's additional processes are named PACKAGE:NAME. */
    AUTO_FREE char *package = must_strndup(app, strcspn(app, ":"));
    AUTO_FREE char *quoted = shell_quote(package);
    AUTO_FREE char *wrapper = must_format("run-as %s", quoted);
    AUTO_FREE char *script = must_format("%s true; echo " TOOL_MARK "$?", wrapper);
    AUTO_REPLY struct shell_reply reply = {0};
    TRY(remote_shell_ask(&adb->remote.shell, script, NULL, &reply));
    if (!strcmp(reply.answer, "0"))
        adb->remote.shell.wrapper = TAKE(wrapper);
    else if (strcmp(reply.answer, "127") != 0 && !strstr(reply.complaint, "unknown"))
        return error_create(
            "cannot profile %s on %s: %s; build it with android:debuggable=\"true\", "
            "or use `adb root` or --sudo on a device that allows it",
            package, adb->remote.base.name, reply.complaint);
    return NULL;
}

/* If adb refuses to forward, the standard streams are used instead. */
static struct error *forward(struct adb_transport *adb)
{
    AUTO(string_list_deinit) string_list arguments = {0};
    words_add(&arguments, adb->serial, adb->remote.place, NULL);
    TRY(tool_start_guard(&adb->forwarder, forwarder_script, &arguments, -1));
    AUTO_FREE char *port = tool_read_line(&adb->forwarder, TOOL_MARK);
    AUTO_FREE char *endpoint = must_format("127.0.0.1:%s", port ? port : "");
    AUTO_ERROR struct error *no_port = endpoint_parse_numeric(endpoint, &adb->forwarded);
    adb->remote.can_forward = !no_port;
    return NULL;
}

static struct error *adb_connect(struct transport *transport, unsigned attempt,
                                 const struct link_options *options, struct link **out)
{
    struct adb_transport *adb = (struct adb_transport *)transport;
    if (remote_agent_choose_relay(&adb->remote, attempt)) {
        TRY(remote_agent_start_relay(&adb->remote, &adb->remote.shell));
        *out = remote_agent_link(&adb->remote, options);
        return NULL;
    }
    /* Nothing waits for the forward: a later attempt will find it. */
    if (attempt)
        send(adb->forwarder.stream, "\n", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    *out = link_connect(transport->loop, (struct sockaddr *)&adb->forwarded, options);
    return NULL;
}

static void adb_destroy(struct transport *transport)
{
    struct adb_transport *adb = (struct adb_transport *)transport;
    remote_agent_deinit(&adb->remote);
    tool_finish(&adb->forwarder);
    tool_deinit(&adb->forwarder);
    free(adb->serial);
    free(adb);
}

struct error *adb_transport_create(const struct transport_options *options, const char *address,
                                   struct transport **out)
{
    static const struct transport_ops ops = {adb_connect, remote_agent_explain, adb_destroy};
    if (!tool_exists("adb"))
        return error_create("cannot reach %s: there is no adb on the PATH; install Android's "
                            "platform tools, or the package adb",
                            options->device);
    struct adb_transport *adb = must_calloc(1, sizeof(*adb));
    remote_agent_init(&adb->remote, &ops, options, advice);
    AUTO(transport_destroy_at) struct transport *transport = &adb->remote.base;
    TRY(find_device(adb, address));
    bool is_root = options->sudo;
    if (!is_root)
        TRY(check_hardening(adb, &is_root));
    if (!is_root && options->app)
        TRY(become_app(adb, options->app));
    TRY(remote_agent_start(&adb->remote, options,
                           adb->remote.shell.wrapper ? app_folders : shell_folders));
    if (adb->remote.can_forward)
        TRY(forward(adb));
    *out = TAKE(transport);
    return NULL;
}
