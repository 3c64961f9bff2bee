#include "host/device/remote_agent.h"

#include <fnmatch.h>

enum { LOST_EXIT_MS = 300 };

void remote_agent_init(struct remote_agent *remote, const struct transport_ops *ops,
                       const struct transport_options *options, const struct advice *advice)
{
    *remote = (struct remote_agent){
        .base = {.ops = ops,
                 .loop = options->loop,
                 .name = options->device,
                 .routes = 2,
                 .can_reconnect = true},
        .shell = {.name = options->device, .advice = advice},
    };
}

static struct error *explain_start(struct remote_agent *remote)
{
    tool_finish(&remote->session);
    AUTO_FREE char *complaint = tool_complaint(&remote->session);
    if (strcmp(remote->place, "unprivileged") != 0)
        return error_create("cannot start the agent on %s: %s; try again, or give --agent-dir",
                            remote->base.name, complaint);
    return error_create("cannot become root on %s: %s; --sudo needs a sudo or su that asks for no "
                        "password, so log in as root or give this user NOPASSWD in sudoers",
                        remote->base.name, complaint);
}

static struct error *launch_on_streams(struct remote_agent *remote, const char *script,
                                       const char *key)
{
    TRY(remote_shell_start(&remote->shell, script, PROCESS_DETACHED, &remote->session));
    tool_send(&remote->session, key, strlen(key));
    /* The agent takes the end of its input for a cut and waits, so the guard sends it a byte. */
    return tool_start_guard(&remote->guard, "read -r _; echo end", &(string_list){0},
                            remote->session.stream);
}

static struct error *launch(struct remote_agent *remote, bool sudo)
{
    AUTO_FREE char *home = shell_quote(remote->installed.home);
    AUTO_FREE char *arguments =
        must_format("--once %s --key-file -%s", home, remote->is_abstract ? " --abstract" : "");
    AUTO_FREE char *script = installed_agent_script(&remote->installed, arguments, sudo);
    AUTO_FREE char *key = key_format(&remote->base.key);
    return (remote->launch ?: launch_on_streams)(remote, script, key);
}

struct error *remote_agent_start(struct remote_agent *remote,
                                 const struct transport_options *options,
                                 const char *const *folders)
{
    TRY(key_generate(NULL, &remote->base.key));
    TRY(agent_install(&remote->shell, options->agent_dir, folders, &remote->installed));
    TRY(launch(remote, options->sudo));
    remote->place = tool_read_line(&remote->session, TOOL_MARK);
    if (!remote->place)
        return remote_shell_blame(&remote->shell, &remote->session);
    /* The place is put on local command lines, so check it: the device is not trusted. */
    remote->can_forward = !remote->is_abstract && !fnmatch("+([0-9])", remote->place, FNM_EXTMATCH);
    if (!remote->can_forward && fnmatch("@+([a-z0-9-])", remote->place, FNM_EXTMATCH))
        return explain_start(remote);
    return NULL;
}

bool remote_agent_choose_relay(struct remote_agent *remote, unsigned attempt)
{
    tool_deinit(&remote->tunnel);
    if (!remote->base.has_answered)
        remote->relays = !remote->can_forward || attempt % 2;
    return remote->relays;
}

struct error *remote_agent_start_relay(struct remote_agent *remote,
                                       const struct remote_shell *shell)
{
    AUTO_FREE char *arguments = must_format("--relay %s", remote->place);
    AUTO_FREE char *script = installed_agent_script(&remote->installed, arguments, false);
    return remote_shell_start(shell, script, PROCESS_BOUND, &remote->tunnel);
}

struct link *remote_agent_link(struct remote_agent *remote, const struct link_options *options)
{
    return link_adopt(remote->base.loop, take_fd(&remote->tunnel.stream), false, options);
}

struct error *remote_agent_explain(struct transport *transport, struct error *error)
{
    struct remote_agent *remote = (struct remote_agent *)transport;
    if (tool_has_exited(&remote->session)) {
        AUTO_FREE char *complaint = tool_complaint(&remote->session);
        return error_remedy(error, "the agent is gone (%s): look at the device's log", complaint);
    }
    AUTO_FREE char *complaint = tool_complaint(&remote->tunnel);
    return error_remedy(error,
                        "neither forwarding nor standard streams work (%s): allow forwarding, or "
                        "keep the device's login from printing anything",
                        complaint);
}

void remote_agent_finish_tool(const struct remote_agent *remote, struct tool *tool)
{
    if (remote->base.is_lost)
        tool_finish_within(tool, LOST_EXIT_MS);
    else
        tool_finish(tool);
}

void remote_agent_deinit(struct remote_agent *remote)
{
    tool_deinit(&remote->tunnel);
    tool_finish(&remote->guard);
    tool_deinit(&remote->guard);
    remote_agent_finish_tool(remote, &remote->session);
    tool_deinit(&remote->session);
    installed_agent_deinit(&remote->installed);
    remote_shell_deinit(&remote->shell);
    free(remote->place);
}
