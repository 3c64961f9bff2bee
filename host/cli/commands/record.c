#include "host/cli/commands/command_table.h"
#include "host/cli/options/device_list.h"
#include "host/cli/steps/load.h"
#include "host/cli/steps/progress.h"
#include "host/cli/steps/record_result.h"
#include "host/session/control_socket.h"
#include "shared/signals/stop_signals.h"

struct settings {
    const char *output, *control;
    name_list labels;
    uint64_t last;
    bool json, open, paused;
};

static const struct option_spec specs[] = {
    {"output", 'o', "FILE",
     "the capture (default: " DEFAULT_CAPTURE "); one that exists becomes FILE.old. With several "
     "devices it holds their merged profile, and each has NAME-1.fstk, NAME-2.fstk...",
     option_string, offsetof(struct settings, output)},
    {"label", 0, "KEY=VALUE", "a note to keep with the capture", option_label,
     offsetof(struct settings, labels)},
    {"json", 0, NULL, "print the summary as JSON; the command's own output goes to standard error",
     option_flag, offsetof(struct settings, json)},
    {"open", 0, NULL, "also write the page FILE.html, and show it with $BROWSER or xdg-open",
     option_flag, offsetof(struct settings, open)},
    {0},
};
static const struct option_group group = {"Output", specs};

static const struct option_spec timing_specs[] = {
    {"last", 0, "SECONDS",
     "keep only this much of the past, on the device, and fetch it when the recording ends",
     option_seconds, offsetof(struct settings, last)},
    {"control", 0, "SOCKET", "let `farstack control SOCKET` wait, pause, resume, mark and stop",
     option_string, offsetof(struct settings, control)},
    {"paused", 0, NULL, "sample nothing until told to resume", option_flag,
     offsetof(struct settings, paused)},
    {0},
};
static const struct option_group timing_group = {"When to sample", timing_specs};

struct run {
    struct settings settings;
    struct device_list devices;
    struct record_request request;
    struct symbol_options symbols;
    struct gates gates;

    char *target;
    string_list outputs;
    VECTOR(struct recorder) recorders;
    struct progress progress;
    struct control_socket control;
    struct stop_signals signals;
};

static void run_deinit(struct run *run)
{
    vector_for_each (recorder, &run->recorders)
        recorder_deinit(recorder);
    vector_deinit(&run->recorders);
    string_list_deinit(&run->outputs);
    free(run->target);
    vector_deinit(&run->settings.labels);
    vector_deinit(&run->devices.devices);
    record_request_deinit(&run->request);
    symbol_options_deinit(&run->symbols);
}

static void stop_all(void *context, int signal)
{
    vector_for_each (recorder, &((struct run *)context)->recorders)
        recorder_stop(recorder, signal);
}

static void abandon_all(void *context)
{
    vector_for_each (recorder, &((struct run *)context)->recorders)
        recorder_abandon(recorder);
}

static int command_output(const struct run *run)
{
    return run->settings.json ? STDERR_FILENO : STDOUT_FILENO;
}

static void on_output(void *context, int stream, const void *bytes, size_t size)
{
    struct run *run = context;
    progress_pass_output(&run->progress, stream == 1 ? command_output(run) : STDERR_FILENO, bytes,
                         size);
}

static bool all_are_done(const struct run *run)
{
    vector_for_each (recorder, &run->recorders) {
        if (recorder->phase != RECORDER_DONE)
            return false;
    }
    return true;
}

/* Reports a device's failure at once, since the other devices may record for much longer. */
static void tell_of_failures(struct run *run)
{
    vector_for_each (recorder, &run->recorders) {
        if (run->recorders.count > 1 && recorder->error && !recorder->error_is_told) {
            warning_emit(&recorder->options.notices, "%s", recorder->error->message);
            recorder->error_is_told = true;
        }
    }
}

static void on_change(void *context)
{
    struct run *run = context;
    tell_of_failures(run);
    control_socket_update(&run->control);
    if (all_are_done(run))
        uv_stop(uv_default_loop());
}

static char *output_of(const struct run *run, size_t index)
{
    const char *output = run->settings.output, *dot = strrchr(basename(output), '.');
    if (run->devices.devices.count == 1)
        return must_strdup(output);
    int stem = dot ? dot - output : (int)strlen(output);
    return must_format("%.*s-%zu%s", stem, output, index + 1, output + stem);
}

static struct error *add_recorder(struct run *run, const struct device_options *device)
{
    struct recorder_options options = {
        .transport = device_transport_options(device, &run->request, command_output(run)),
        .request = &run->request,
        .output = *vector_push(&run->outputs, output_of(run, run->recorders.count)),
        .target = run->target,
        .labels = run->settings.labels.items,
        .label_count = run->settings.labels.count,
        .resolve = resolve_options_of(&run->symbols),
        .notices = progress_warnings(&run->progress),
        .on_output = on_output,
        .on_change = on_change,
        .context = run,
    };
    options.resolve.search.warnings = options.resolve.pipeline.warnings = options.notices;
    return recorder_init(&run->recorders.items[run->recorders.count++], &options);
}

static struct error *prepare(struct run *run)
{
    run->target = record_request_describe(&run->request);
    run->request.inherit_stdio = !run->devices.devices.items->device;
    run->request.last = run->settings.last;
    run->request.paused = run->settings.paused;
    run->request.pausable = run->settings.control;
    vector_reserve(&run->recorders, run->devices.devices.count); /* they must not move */
    vector_for_each (device, &run->devices.devices)
        TRY(add_recorder(run, device));
    if (!run->settings.control)
        return NULL;
    return control_socket_open(&run->control, uv_default_loop(), run->settings.control,
                               run->recorders.items, run->recorders.count);
}

static struct error *record(struct run *run, int *status)
{
    uv_loop_t *loop = uv_default_loop();
    /* All logins come first, so that the devices start together. */
    vector_for_each (recorder, &run->recorders)
        recorder_reach(recorder);
    vector_for_each (recorder, &run->recorders)
        recorder_begin(recorder);
    tell_of_failures(run);

    run->signals = (struct stop_signals){.stop = stop_all, .abandon = abandon_all, .context = run};
    stop_signals_watch(&run->signals, loop);
    progress_start(&run->progress, loop, run->recorders.items, run->recorders.count);
    if (!all_are_done(run))
        uv_run(loop, UV_RUN_DEFAULT);
    progress_stop(&run->progress);
    stop_signals_close(&run->signals);
    return record_result_report(&(struct record_result){run->recorders.items, run->recorders.count,
                                                        run->settings.output, &run->gates,
                                                        run->settings.json, run->settings.open},
                                status);
}

static struct error *parse_and_record(struct run *run, int argc, char **argv, int *status)
{
    const struct option_binding bindings[] = {
        {&device_list_group, &run->devices},
        {&target_group, &run->request},
        {&sampling_group, &run->request},
        {&waiting_group, &run->request},
        {&timing_group, &run->settings},
        {&group, &run->settings},
        {&gate_group, &run->gates},
        {&symbol_group, &run->symbols},
        {0},
    };
    struct operands operands;
    TRY(options_parse(&record_command, bindings, argc, argv, &operands));
    TRY(record_request_complete(&record_command, &operands, &run->request));
    TRY(device_list_complete(&record_command, &run->devices));
    if (run->settings.paused && !run->settings.control)
        return usage_error(&record_command, "--paused needs --control, or nothing could resume it");

    struct error *error = prepare(run) ?: record(run, status);
    control_socket_close(&run->control);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT); /* for the farewells */
    uv_loop_close(uv_default_loop());
    return error;
}

static struct error *run_record(int argc, char **argv, int *status)
{
    AUTO(run_deinit) struct run run = {.settings.output = DEFAULT_CAPTURE};
    struct error *error = parse_and_record(&run, argc, argv, status);
    return record_request_failure(&run.request, argc, argv, error);
}

const struct command record_command = {
    .name = "record",
    .summary = "profile a command, a process or a whole device",
    .usage = "[--device URL]... [OPTION]... (-- COMMAND... | -p PID | -t TID | -a)",
    .description =
        "Samples the target until it ends, the time is up, or you press Ctrl-C. With a COMMAND,\n"
        "the exit status is that command's, or 125, 126 or 127 as env(1) has them.\n",
    .examples = "farstack record --open -- ./app --fast\n"
                "farstack record --device tcp://board:7447 --key-file lab.key --symbols build/ -- "
                "/opt/app\n"
                "farstack record --device tcp://board:7447 --key-file lab.key -a --duration 10\n"
                "farstack record --device ssh://one --device ssh://two --last 30 --app game\n",
    .takes_command = true,
    .run = run_record,
};
