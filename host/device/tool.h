/*
 * A program that is run to reach a device: ssh, adb, or a shell script. Its standard input and
 * output are one socket, and what it says on standard error is kept for messages.
 */
#pragma once

#include "host/base/process.h"
#include "shared/wire/protocol.h"

/* Marks the lines that are meant for farstack, among whatever else a login prints. */
#define TOOL_MARK "farstack:"

/* A zeroed tool is not running. */
struct tool {
    pid_t pid;
    int stream, log;
    enum process_kind kind;
    bool timed_out;
};

/* Appends copies of the words, which end with NULL. */
void words_add(string_list *words, ...) __attribute__((sentinel));

/* One word for a POSIX shell. The caller frees it. */
char *shell_quote(const char *text);

/* Whether the PATH has that program. */
bool tool_exists(const char *name);

struct error *tool_start(struct tool *tool, const string_list *words, enum process_kind kind);

/*
 * Starts a script that cleans up: its input ends when tool_finish() is called or this process dies,
 * however it dies. Its output goes to `output`, unless that is -1. `arguments` become "$@".
 */
struct error *tool_start_guard(struct tool *tool, const char *script, const string_list *arguments,
                               int output);

/* These three block, but give up on a tool that has been silent for two minutes. */
bool tool_send(struct tool *tool, const void *bytes, size_t size);
/* The rest of the next line that starts with `mark`, or NULL. The caller frees it. */
char *tool_read_line(struct tool *tool, const char *mark);
/* Ends its input, and waits a few seconds for it to exit. */
void tool_finish(struct tool *tool);
void tool_finish_within(struct tool *tool, unsigned milliseconds);

/* Writes the rest of its output to `fd`. It is an error unless the tool then exits with 0. */
struct error *tool_copy_output(struct tool *tool, int fd);

bool tool_has_exited(const struct tool *tool);

/* The last lines of its standard error, as one printable line. The caller frees it. */
char *tool_complaint(const struct tool *tool);

/* In place of tool_deinit(), for a guard that may go on after a few seconds, and after us. */
void tool_release(struct tool *tool);

/* Kills it if it still runs. */
void tool_deinit(struct tool *tool);
#define AUTO_TOOL AUTO(tool_deinit)
