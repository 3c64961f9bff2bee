#include "host/device/tool.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "shared/base/clock.h"
#include "shared/base/file.h"

enum {
    SILENCE_MS = 120 * 1000,
    EXIT_MS = 6000,
    LINE_MAX_SIZE = 8192,
    NOISE_MAX_SIZE = 1 << 20,
    COMPLAINT_SIZE = 1024,
    COMPLAINT_LINES = 4,
};

void words_add(string_list *words, ...)
{
    va_list arguments;
    va_start(arguments, words);
    for (const char *word; (word = va_arg(arguments, const char *));)
        vector_push(words, must_strdup(word));
    va_end(arguments);
}

char *shell_quote(const char *text)
{
    AUTO_BUFFER struct buffer word = {0};
    for (; *text; text++)
        buffer_printf(&word, *text == '\'' ? "'\\%c'" : "%c", *text);
    return must_format("'%s'", buffer_string(&word));
}

bool tool_exists(const char *name)
{
    const char *path = getenv("PATH");
    AUTO_FREE char *folders = must_strdup(path ? path : "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *candidate = must_format("%s/%s", *folder ? folder : ".", name);
        if (!access(candidate, X_OK))
            return true;
    }
    return false;
}

static struct error *start(struct tool *tool, const string_list *words, enum process_kind kind,
                           int output)
{
    AUTO_FREE char **arguments = must_calloc(words->count + 1, sizeof(*arguments));
    memcpy(arguments, words->items, words->count * sizeof(*arguments));
    int ends[2];
    AUTO_CLOSE int log = memfd_create("farstack-tool", MFD_CLOEXEC);
    if (log < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_errno(errno, "cannot run %s", arguments[0]);
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];

    pid_t pid;
    TRY(process_start(
        &(struct process_options){.arguments = arguments,
                                  .kind = kind,
                                  .streams = {theirs, output < 0 ? theirs : output, log}},
        &pid));
    *tool = (struct tool){.pid = pid, .stream = take_fd(&ours), .log = take_fd(&log), .kind = kind};
    return NULL;
}

struct error *tool_start(struct tool *tool, const string_list *words, enum process_kind kind)
{
    return start(tool, words, kind, -1);
}

struct error *tool_start_guard(struct tool *tool, const char *script, const string_list *arguments,
                               int output)
{
    AUTO(string_list_deinit) string_list words = {0};
    AUTO_FREE char *whole = must_format("trap '' PIPE; %s", script);
    words_add(&words, "/bin/sh", "-c", whole, "farstack-guard", NULL);
    vector_for_each (argument, arguments)
        words_add(&words, *argument, NULL);
    return start(tool, &words, PROCESS_DETACHED, output);
}

static bool await(struct tool *tool, short events)
{
    struct pollfd stream = {.fd = tool->stream, .events = events};
    tool->timed_out = tool->timed_out || !TEMP_FAILURE_RETRY(poll(&stream, 1, SILENCE_MS));
    return !tool->timed_out;
}

bool tool_send(struct tool *tool, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        if (!await(tool, POLLOUT))
            return false;
        ssize_t sent = send(tool->stream, (const char *)bytes + done, size - done,
                            MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN)
            return false;
        done += sent < 0 ? 0 : sent;
    }
    return true;
}

char *tool_read_line(struct tool *tool, const char *mark)
{
    AUTO_BUFFER struct buffer line = {0};
    char byte;
    for (size_t total = 0; total < NOISE_MAX_SIZE && await(tool, POLLIN) &&
                           TEMP_FAILURE_RETRY(read(tool->stream, &byte, 1)) == 1;
         total++) {
        if (byte != '\n') {
            if (line.size < LINE_MAX_SIZE && !iscntrl((unsigned char)byte))
                buffer_put_u8(&line, byte);
            continue;
        }
        /* What a login printed may have no newline at its end. */
        const char *found = strstr(buffer_string(&line), mark);
        if (found)
            return must_strdup(found + strlen(mark));
        line.size = 0;
    }
    return NULL;
}

static bool peek_at_exit(const struct tool *tool, siginfo_t *child)
{
    /* The child is not reaped, so its pid cannot be reused before tool_deinit(). */
    return !tool->pid || waitid(P_PID, tool->pid, child, WEXITED | WNOHANG | WNOWAIT) ||
           child->si_pid;
}

bool tool_has_exited(const struct tool *tool)
{
    return peek_at_exit(tool, &(siginfo_t){0});
}

struct error *tool_copy_output(struct tool *tool, int fd)
{
    char bytes[1 << 15];
    for (ssize_t size; await(tool, POLLIN) &&
                       (size = TEMP_FAILURE_RETRY(read(tool->stream, bytes, sizeof(bytes)))) > 0;) {
        if (!file_write_all(fd, bytes, size))
            return error_errno(errno, "cannot write its copy");
    }
    tool_finish(tool);
    siginfo_t child = {0};
    if (peek_at_exit(tool, &child) && child.si_code == CLD_EXITED && !child.si_status)
        return NULL;
    AUTO_FREE char *complaint = tool_complaint(tool);
    return error_create("%s", complaint);
}

void tool_finish(struct tool *tool)
{
    tool_finish_within(tool, EXIT_MS);
}

void tool_finish_within(struct tool *tool, unsigned milliseconds)
{
    if (!tool->pid || tool->timed_out)
        return;
    shutdown(tool->stream, SHUT_WR);
    uint64_t deadline = clock_now() + milliseconds * NS_PER_MS;
    while (!tool_has_exited(tool) && clock_now() < deadline)
        poll(NULL, 0, 2);
}

static bool is_worth_showing(const char *line)
{
    /*
     * Skips ssh's note on a new host key, its frame around a warning, and adb's notes on its
     * server.
     */
    return *line && *line != '@' && *line != '*' && !strstr(line, "Permanently added");
}

char *tool_complaint(const struct tool *tool)
{
    if (tool->timed_out)
        return must_format("no answer for %d seconds", SILENCE_MS / 1000);
    char text[COMPLAINT_SIZE + 1] = "";
    struct stat log;
    if (tool->pid && !fstat(tool->log, &log)) {
        size_t size = log.st_size < COMPLAINT_SIZE ? log.st_size : COMPLAINT_SIZE;
        file_read_at(tool->log, log.st_size - size, text, size);
    }
    AUTO_VECTOR VECTOR(char *) lines = {0};
    for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));) {
        for (char *at = line; *at; at++)
            *at = isprint((unsigned char)*at) ? *at : ' ';
        size_t length = strlen(line);
        if (length && line[length - 1] == '.')
            line[length - 1] = 0;
        if (is_worth_showing(line))
            vector_push(&lines, line);
    }
    AUTO_BUFFER struct buffer joined = {0};
    for (size_t i = lines.count > COMPLAINT_LINES ? lines.count - COMPLAINT_LINES : 0;
         i < lines.count; i++)
        buffer_printf(&joined, "%s%s", joined.size ? ", " : "", lines.items[i]);
    return must_strdup(joined.size ? buffer_string(&joined) : "it ended without a word");
}

void tool_release(struct tool *tool)
{
    tool_finish(tool);
    if (tool_has_exited(tool)) {
        tool_deinit(tool);
        return;
    }
    close_at(&tool->stream);
    close_at(&tool->log);
    *tool = (struct tool){0};
}

void tool_deinit(struct tool *tool)
{
    if (!tool->pid)
        return;
    /* Also kill its process group, which includes the ssh for a jump host. */
    kill(tool->pid, SIGKILL);
    if (tool->kind != PROCESS_ON_TERMINAL)
        kill(-tool->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(tool->pid, NULL, 0));
    close_at(&tool->stream);
    close_at(&tool->log);
    *tool = (struct tool){0};
}
