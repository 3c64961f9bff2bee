/* Runs scripts in a device's shell, through ssh, adb or hdc. Busybox or toybox is enough. */
#pragma once

#include "host/device/tool.h"

/*
 * Advice for when a tool's error output contains `sign`. A table ends with a NULL sign, which
 * matches anything.
 */
struct advice {
    const char *sign, *remedy;
};

struct remote_shell {
    const char *name;  /* of the device, for messages */
    string_list words; /* the tool's command line, less the device's command */
    char *wrapper;     /* goes before each command, as "run-as PACKAGE" does; or NULL */
    const struct advice *advice;
    /* For a tool that passes no input: puts it in a file on the device, and gives the path. */
    struct error *(*stage_input)(void *context, const struct buffer *input, char **path);
    void *context;
};

void remote_shell_deinit(struct remote_shell *shell);

/* The script must be one line, since the login shell that passes it on may be csh. */
struct error *remote_shell_start(const struct remote_shell *shell, const char *script,
                                 enum process_kind kind, struct tool *tool);

/*
 * Runs a script to its end, with `input` if that is not NULL. It answers with one line that starts
 * with TOOL_MARK: without one, the device was not reached. Both results are the caller's to free.
 */
struct shell_reply {
    char *answer, *complaint;
};
struct error *remote_shell_ask(const struct remote_shell *shell, const char *script,
                               const struct buffer *input, struct shell_reply *reply);
void shell_reply_deinit(struct shell_reply *reply);
#define AUTO_REPLY AUTO(shell_reply_deinit)

/* Ends a tool that did not answer, and returns an error with the cause. */
struct error *remote_shell_blame(const struct remote_shell *shell, struct tool *tool);
