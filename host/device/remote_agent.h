/*
 * What the ssh, adb and hdc transports share: an agent that is installed, started for one run with
 * a key of its own, and ended again, even if this process is killed.
 */
#pragma once

#include "host/device/agent_install.h"
#include "host/device/transport.h"

struct remote_agent {
    struct transport base;
    struct remote_shell shell;
    struct installed_agent installed;
    struct tool session; /* the agent's standard streams */
    struct tool guard;
    struct tool tunnel; /* carries the latest connection, if a tool does */
    char *place;        /* where the agent listens: a port, or "@NAME" without a network */
    bool can_forward, relays;

    /* A transport may set these before the start. */
    bool is_abstract; /* the place is to be "@NAME" in any case */
    /* Starts `session` on the script, with the key as its first input, and sees to `guard`. */
    struct error *(*launch)(struct remote_agent *remote, const char *script, const char *key);
};

/* The caller then gives the shell its words. */
void remote_agent_init(struct remote_agent *remote, const struct transport_ops *ops,
                       const struct transport_options *options, const struct advice *advice);

/* `folders` is as for agent_install(). */
struct error *remote_agent_start(struct remote_agent *remote,
                                 const struct transport_options *options,
                                 const char *const *folders);

/*
 * Closes the last tunnel. Returns whether this attempt should use standard streams, and not
 * forwarding.
 */
bool remote_agent_choose_relay(struct remote_agent *remote, unsigned attempt);

/* Starts a tunnel through the standard streams of a command in `shell`. */
struct error *remote_agent_start_relay(struct remote_agent *remote,
                                       const struct remote_shell *shell);

/* A link over the tunnel that was just started. */
struct link *remote_agent_link(struct remote_agent *remote, const struct link_options *options);

struct error *remote_agent_explain(struct transport *transport, struct error *error);

/* Ends the agent, and waits a few seconds for it to go. */
void remote_agent_deinit(struct remote_agent *remote);

/* Like tool_finish(), for a tool that needs the device to exit. A lost device gets only a moment.
 */
void remote_agent_finish_tool(const struct remote_agent *remote, struct tool *tool);
