#include "host/device/remote_shell.h"

#include <sys/socket.h>

void remote_shell_deinit(struct remote_shell *shell)
{
    string_list_deinit(&shell->words);
    free(shell->wrapper);
}

struct error *remote_shell_start(const struct remote_shell *shell, const char *script,
                                 enum process_kind kind, struct tool *tool)
{
    AUTO(string_list_deinit) string_list words = {0};
    vector_for_each (word, &shell->words)
        words_add(&words, *word, NULL);
    AUTO_FREE char *quoted = shell_quote(script);
    vector_push(&words,
                must_format("exec %s sh -c %s", shell->wrapper ? shell->wrapper : "", quoted));
    return tool_start(tool, &words, kind);
}

struct error *remote_shell_blame(const struct remote_shell *shell, struct tool *tool)
{
    tool_finish(tool);
    AUTO_FREE char *complaint = tool_complaint(tool);
    const struct advice *advice = shell->advice;
    while (advice->sign && !strstr(complaint, advice->sign))
        advice++;
    return error_create("cannot reach %s: %s; %s", shell->name, complaint, advice->remedy);
}

struct error *remote_shell_ask(const struct remote_shell *shell, const char *script,
                               const struct buffer *input, struct shell_reply *reply)
{
    AUTO_TOOL struct tool tool = {0};
    AUTO_FREE char *staged = NULL, *reading = NULL;
    if (input && shell->stage_input) {
        TRY(shell->stage_input(shell->context, input, &staged));
        script = reading = must_format("exec <%s; rm %s; %s", staged, staged, script);
    }
    TRY(remote_shell_start(shell, script, PROCESS_BOUND, &tool));
    /* A script that stops reading says why in its answer. */
    if (input && !staged)
        tool_send(&tool, input->bytes, input->size);
    shutdown(tool.stream, SHUT_WR);
    shell_reply_deinit(reply);
    reply->answer = tool_read_line(&tool, TOOL_MARK);
    if (!reply->answer)
        return remote_shell_blame(shell, &tool);
    tool_finish(&tool);
    reply->complaint = tool_complaint(&tool);
    return NULL;
}

void shell_reply_deinit(struct shell_reply *reply)
{
    free(TAKE(reply->answer));
    free(TAKE(reply->complaint));
}
