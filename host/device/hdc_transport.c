/*
 * An OpenHarmony device, through the user's hdc. Unlike adb, `hdc shell COMMAND` passes no input,
 * mixes errors into its output, and exits with 0 whatever happens. So input travels as a file in a
 * private folder, and the agent's own input is a named pipe there.
 */
#include <errno.h>
#include <fcntl.h>

#include "host/device/remote_agent.h"
#include "host/device/transport_kinds.h"
#include "shared/base/file.h"
#include "shared/base/hex.h"
#include "shared/link/endpoint.h"

#define SHELL_FOLDER "/data/local/tmp"

struct hdc_transport {
    struct remote_agent remote;
    char *target, *folder;
    struct tool forwarder;
    struct sockaddr_storage forwarded;
};

static const char *const folders[] = {SHELL_FOLDER, NULL};

static const struct advice advice[] = {
    {"Not match target", "take a target from `hdc list targets`; one on a network needs `hdc "
                         "tconn` first"},
    {"nauthorized", "accept this computer on the device's screen"},
    {"not found", "plug it in again, and turn on USB debugging"},
    {NULL, "check that `hdc shell` works"},
};

/* $1 is the target and $2 the command. The lines that are not for farstack become complaints. */
static const char shell_script[] =
    "hdc -t \"$1\" shell \"$2\" </dev/null | while IFS= read -r line; do case $line in "
    "*" TOOL_MARK "*) printf '%s\\n' \"$line\";; *) printf '%s\\n' \"$line\" >&2;; esac; done";

/* $1 is the target and $2 the private folder. A byte in its pipe ends the agent. */
static const char folder_guard[] =
    "read -r _; hdc -t \"$1\" shell \"echo end 1<>$2/pipe; rm -r $2\" </dev/null";

/* $1 is the target, and $2 and $3 the ends. Each line of input asks for the forward again. */
static const char forwarder_script[] =
    "said=$(hdc -t \"$1\" fport $2 $3 </dev/null); "
    "case $said in *result:OK*) echo " TOOL_MARK ";; *) echo \"$said\" >&2; exit;; esac; "
    "exec >/dev/null; while read -r _; do hdc -t \"$1\" fport $2 $3 </dev/null; done; "
    "hdc -t \"$1\" fport rm $2 $3";

static struct error *find_only_target(struct hdc_transport *hdc)
{
    AUTO(string_list_deinit) string_list words = {0}, targets = {0};
    AUTO_TOOL struct tool tool = {0};
    words_add(&words, "hdc", "list", "targets", NULL);
    TRY(tool_start(&tool, &words, PROCESS_BOUND));
    for (char *line; (line = tool_read_line(&tool, "")); free(line)) {
        if (*line && *line != '[') /* such as "[Empty]" */
            words_add(&targets, line, NULL);
    }
    if (targets.count != 1)
        return error_create("cannot reach %s: hdc lists %zu devices; %s", hdc->remote.base.name,
                            targets.count,
                            targets.count ? "name one as hdc://TARGET, from `hdc list targets`"
                                          : "connect one, and turn on USB debugging");
    hdc->target = must_strdup(targets.items[0]);
    return NULL;
}

static struct error *make_folder(struct hdc_transport *hdc)
{
    uint8_t random[8];
    char digits[2 * sizeof(random) + 1];
    TRY(random_bytes(random, sizeof(random)));
    hex_encode(random, sizeof(random), digits);
    hdc->folder = must_format(SHELL_FOLDER "/farstack-run-%s", digits);
    AUTO(string_list_deinit) string_list arguments = {0};
    words_add(&arguments, hdc->target, hdc->folder, NULL);
    TRY(tool_start_guard(&hdc->remote.guard, folder_guard, &arguments, -1));
    AUTO_FREE char *script =
        must_format("umask 077; mkdir %1$s && mkfifo %1$s/pipe && echo " TOOL_MARK, hdc->folder);
    AUTO_REPLY struct shell_reply reply = {0};
    return remote_shell_ask(&hdc->remote.shell, script, NULL, &reply);
}

static struct error *send_file(const struct hdc_transport *hdc, const char *local,
                               const char *there)
{
    AUTO(string_list_deinit) string_list words = {0};
    AUTO_TOOL struct tool tool = {0};
    words_add(&words, "hdc", "-t", hdc->target, "file", "send", local, there, NULL);
    TRY(tool_start(&tool, &words, PROCESS_BOUND));
    AUTO_FREE char *failure = tool_read_line(&tool, "[Fail]");
    return failure ? error_create("cannot send a file to %s: %s; make room in " SHELL_FOLDER,
                                  hdc->remote.base.name, failure)
                   : NULL;
}

static struct error *stage_input(void *context, const struct buffer *input, char **there)
{
    const struct hdc_transport *hdc = context;
    AUTO_FREE char *folder = NULL;
    TRY(transport_make_folder(&folder));
    AUTO_FREE char *local = must_format("%s/input", folder);
    AUTO_CLOSE int fd = open(local, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    *there = must_format("%s/input", hdc->folder);
    struct error *error = fd >= 0 && file_write_all(fd, input->bytes, input->size)
                              ? send_file(hdc, local, *there)
                              : error_errno(errno, "cannot write %s", local);
    unlink(local);
    rmdir(folder);
    return error;
}

/* hdcd kills its command when the link breaks, so the agent gets a session of its own. */
static struct error *launch(struct remote_agent *remote, const char *script, const char *key)
{
    struct hdc_transport *hdc = (struct hdc_transport *)remote;
    AUTO_BUFFER struct buffer input = {0};
    AUTO_FREE char *staged = NULL, *quoted = shell_quote(script);
    buffer_put(&input, key, strlen(key));
    TRY(stage_input(hdc, &input, &staged));
    AUTO_FREE char *whole =
        must_format("exec 3<>%s/pipe; cat %s >&3; rm %s; setsid sh -c %s <&3 3<&- & wait",
                    hdc->folder, staged, staged, quoted);
    return remote_shell_start(&remote->shell, whole, PROCESS_DETACHED, &remote->session);
}

/* hdc cannot pick a port itself. */
static struct error *find_free_port(struct sockaddr_storage *address)
{
    TRY(endpoint_parse_numeric("127.0.0.1:0", address));
    socklen_t size = sizeof(struct sockaddr_in);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)address, size) ||
        getsockname(fd, (struct sockaddr *)address, &size))
        return error_errno(errno, "cannot find a free port");
    return NULL;
}

static struct error *forward(struct hdc_transport *hdc)
{
    TRY(find_free_port(&hdc->forwarded));
    AUTO(string_list_deinit) string_list arguments = {0};
    words_add(&arguments, hdc->target, NULL);
    vector_push(&arguments,
                must_format("tcp:%u", ntohs(((struct sockaddr_in *)&hdc->forwarded)->sin_port)));
    vector_push(&arguments, must_format("localabstract:%s", hdc->remote.place + 1));
    TRY(tool_start_guard(&hdc->forwarder, forwarder_script, &arguments, -1));
    AUTO_FREE char *answer = tool_read_line(&hdc->forwarder, TOOL_MARK);
    return answer ? NULL : remote_shell_blame(&hdc->remote.shell, &hdc->forwarder);
}

static struct error *hdc_connect(struct transport *transport, unsigned attempt,
                                 const struct link_options *options, struct link **out)
{
    struct hdc_transport *hdc = (struct hdc_transport *)transport;
    if (attempt)
        send(hdc->forwarder.stream, "\n", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    *out = link_connect(transport->loop, (struct sockaddr *)&hdc->forwarded, options);
    return NULL;
}

static struct error *hdc_explain(struct transport *transport __attribute__((unused)),
                                 struct error *error)
{
    return error_remedy(error, "check that `hdc fport` works, and that `hdc shell` is root");
}

static void hdc_destroy(struct transport *transport)
{
    struct hdc_transport *hdc = (struct hdc_transport *)transport;
    remote_agent_deinit(&hdc->remote);
    tool_finish(&hdc->forwarder);
    tool_deinit(&hdc->forwarder);
    free(hdc->target);
    free(hdc->folder);
    free(hdc);
}

struct error *hdc_transport_create(const struct transport_options *options, const char *address,
                                   struct transport **out)
{
    static const struct transport_ops ops = {hdc_connect, hdc_explain, hdc_destroy};
    if (!tool_exists("hdc"))
        return error_create("cannot reach %s: there is no hdc on the PATH; add the folder "
                            "toolchains of OpenHarmony's SDK",
                            options->device);
    struct hdc_transport *hdc = must_calloc(1, sizeof(*hdc));
    remote_agent_init(&hdc->remote, &ops, options, advice);
    AUTO(transport_destroy_at) struct transport *transport = &hdc->remote.base;
    transport->routes = 1;
    hdc->remote.is_abstract = true;
    hdc->remote.launch = launch;
    if (*address)
        hdc->target = must_strdup(address);
    else
        TRY(find_only_target(hdc));
    struct remote_shell *shell = &hdc->remote.shell;
    words_add(&shell->words, "/bin/sh", "-c", shell_script, "farstack-hdc", hdc->target, NULL);
    shell->stage_input = stage_input;
    shell->context = hdc;
    TRY(make_folder(hdc));
    TRY(remote_agent_start(&hdc->remote, options, folders));
    TRY(forward(hdc));
    *out = TAKE(transport);
    return NULL;
}
