#include "host/device/simpleperf.h"

#include <sys/socket.h>

#include "shared/base/clock.h"
#include "shared/signals/stop_signals.h"

/*
 * $file is the recording and "$@" the options. The end of the input stops simpleperf. The file is
 * removed only once it has been sent, so that a pulled cable loses nothing.
 */
static const char record_script[] =
    "trap '' HUP PIPE; exec 3<&0; simpleperf record \"$@\" -o $file </dev/null >&2 & recorder=$!; "
    "{ read -r _; kill $recorder; } <&3 >/dev/null 2>&1 & stopper=$!; "
    "wait $recorder; status=$?; kill $stopper 2>/dev/null; "
    "[ $status = 0 ] || { rm -f $file; exit 1; }; echo " TOOL_MARK "; cat $file && rm $file";

static void put_word(struct buffer *script, const char *option, const char *value)
{
    AUTO_FREE char *quoted = shell_quote(value);
    buffer_printf(script, " %s %s", option, quoted);
}

static void put_options(const struct record_request *request, struct buffer *script)
{
    AUTO_FREE char *package = must_strndup(request->app, strcspn(request->app, ":"));
    put_word(script, "--app", package);
    buffer_printf(script, " --call-graph %s", request->frame_pointers ? "fp" : "dwarf");
    if (request->stack_size && !request->frame_pointers)
        buffer_printf(script, ",%u", request->stack_size & ~7U);
    /* simpleperf applies a rate to the events that follow it. */
    buffer_printf(script, request->period ? " -c %llu" : " -f %llu",
                  (unsigned long long)(request->period ?: request->frequency ?: 999));
    vector_for_each (event, &request->events)
        put_word(script, "-e", strcmp(*event, "cycles") ? *event : "cpu-cycles");
    if (!request->events.count)
        put_word(script, "-e", "cpu-clock:u");
    vector_for_each (cpu, &request->cpus)
        buffer_printf(script, "%s%u", cpu == request->cpus.items ? " --cpu " : ",", *cpu);
    if (request->off_cpu)
        buffer_printf(script, " --trace-offcpu");
    if (request->duration)
        buffer_printf(script, " --duration %.3f", (double)request->duration / NS_PER_SECOND);
}

static void on_stop(void *tool, int signal __attribute__((unused)))
{
    shutdown(((struct tool *)tool)->stream, SHUT_WR);
}

static void on_readable(uv_poll_t *poll, int status __attribute__((unused)),
                        int events __attribute__((unused)))
{
    uv_stop(poll->loop);
}

/* A recording may be silent for longer than a tool's reads would wait. */
static void await_answer(struct tool *tool)
{
    uv_loop_t loop;
    uv_poll_t poll;
    struct stop_signals signals = {.stop = on_stop, .context = tool};
    uv_loop_init(&loop);
    stop_signals_watch(&signals, &loop);
    uv_poll_init(&loop, &poll, tool->stream);
    uv_poll_start(&poll, UV_READABLE, on_readable);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&poll, NULL);
    stop_signals_close(&signals);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
}

struct error *simpleperf_record(const struct android *phone, const struct record_request *request,
                                int fd)
{
    AUTO_FREE char *file = must_format("/data/local/tmp/farstack-%llu.data",
                                       (unsigned long long)clock_read(CLOCK_REALTIME));
    AUTO_BUFFER struct buffer script = {0};
    buffer_printf(&script, "file=%s; set --", file);
    put_options(request, &script);
    buffer_printf(&script, "; %s", record_script);
    AUTO_TOOL struct tool tool = {0};
    TRY(remote_shell_start(&phone->shell, buffer_string(&script), PROCESS_BOUND, &tool));
    await_answer(&tool);
    AUTO_FREE char *answer = tool_read_line(&tool, TOOL_MARK);
    if (answer)
        return error_remedy(error_prefix(tool_copy_output(&tool, fd), "cannot fetch the recording"),
                            "get it with `adb pull %s`", file);
    tool_finish(&tool);
    AUTO_FREE char *complaint = tool_complaint(&tool);
    return error_create("simpleperf cannot record %s on %s: %s; the app needs <profileable "
                        "android:shell=\"true\"/> and Android 10, or android:debuggable=\"true\"",
                        request->app, phone->shell.name, complaint);
}

struct error *simpleperf_fetch(void *phone, const struct identity *identity __attribute__((unused)),
                               const char *path, int fd)
{
    if (*path != '/')
        return error_create("it is not a file");
    const char *member = strstr(path, "!/");
    AUTO_FREE char *file = must_strndup(path, member ? (size_t)(member - path) : strlen(path));
    AUTO_BUFFER struct buffer script = {0};
    put_word(&script, "test -f", file);
    put_word(&script, member ? "&& unzip -p" : "&& cat", file);
    if (member)
        put_word(&script, "", member + strlen("!/"));
    if (ftruncate(fd, 0) || lseek(fd, 0, SEEK_SET))
        return error_errno(errno, "cannot empty its copy");
    AUTO_TOOL struct tool tool = {0};
    TRY(remote_shell_start(&((struct android *)phone)->shell, buffer_string(&script), PROCESS_BOUND,
                           &tool));
    return tool_copy_output(&tool, fd);
}
