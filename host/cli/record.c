#include "host/cli/load.h"
#include "host/cli/progress.h"
#include "host/cli/record_options.h"
#include "host/views/json.h"
#include "host/views/summary.h"
#include "host/views/text.h"

struct settings {
    const char *output;
    name_list labels;
    bool json;
};

static struct error *option_label(const char *text, void *field)
{
    if (!strchr(text, '=') || *text == '=')
        return error_create("a label is KEY=VALUE");
    return option_list(text, field);
}

static const struct option_spec specs[] = {
    {"output", 'o', "FILE",
     "the capture (default: " DEFAULT_CAPTURE "); one that exists becomes FILE.old", option_string,
     offsetof(struct settings, output)},
    {"label", 0, "KEY=VALUE", "a note to keep with the capture", option_label,
     offsetof(struct settings, labels)},
    {"json", 0, NULL, "print the summary as JSON; the command's own output goes to standard error",
     option_flag, offsetof(struct settings, json)},
    {0},
};
static const struct option_group group = {"Output", specs};

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct run {
    struct settings settings;
    struct device_options device;
    struct record_request request;
    struct symbol_options symbols;
    struct recorder recorder;
    struct progress progress;
    uv_signal_t signals[ARRAY_SIZE(stop_signals)];
    unsigned interruptions;
};

static void run_deinit(struct run *run)
{
    vector_deinit(&run->settings.labels);
    record_request_deinit(&run->request);
    symbol_options_deinit(&run->symbols);
}

/* The first signal ends the sampling, the second gives up on the device, and a third kills. */
static void on_signal(uv_signal_t *watcher, int signal)
{
    struct run *run = watcher->data;
    if (!run->interruptions++) {
        recorder_stop(&run->recorder, signal == SIGINT ? SIGINT : SIGTERM);
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(run->signals); i++)
        uv_signal_stop(&run->signals[i]);
    recorder_abandon(&run->recorder);
}

static void watch_signals(struct run *run, uv_loop_t *loop)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < ARRAY_SIZE(run->signals); i++) {
        struct sigaction inherited;
        sigaction(stop_signals[i], NULL, &inherited);
        run->signals[i].data = run;
        uv_signal_init(loop, &run->signals[i]);
        if (stop_signals[i] != SIGHUP || inherited.sa_handler != SIG_IGN) /* nohup */
            uv_signal_start(&run->signals[i], on_signal, stop_signals[i]);
    }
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

static void on_done(void *context)
{
    struct run *run = context;
    progress_stop(&run->progress);
    for (size_t i = 0; i < ARRAY_SIZE(run->signals); i++)
        uv_close((uv_handle_t *)&run->signals[i], NULL);
}

static void print_result(const struct run *run)
{
    const struct profile *profile = &run->recorder.follower.profile;
    if (run->settings.json) {
        json_print(info_json(profile), true, stdout);
    } else {
        summary_print(profile, stderr);
        text_print_line(stderr, "Wrote %s", run->settings.output);
    }
}

static struct error *record(struct run *run, int *status)
{
    uv_loop_t *loop = uv_default_loop();
    AUTO_FREE char *target = record_request_describe(&run->request);
    struct recorder_options options = {
        .transport = {.loop = loop,
                      .device = run->device.device,
                      .key_file = run->device.key_file,
                      .agent_dir = run->device.agent_dir,
                      .app = run->request.app,
                      .sudo = run->device.sudo,
                      .command_output = command_output(run)},
        .request = &run->request,
        .output = run->settings.output,
        .target = target,
        .labels = run->settings.labels.items,
        .label_count = run->settings.labels.count,
        .resolve = resolve_options_of(&run->symbols),
        .notices = progress_warnings(&run->progress),
        .on_output = on_output,
        .on_done = on_done,
        .context = run,
    };
    options.resolve.search.warnings = options.resolve.pipeline.warnings = options.notices;
    run->request.inherit_stdio = !run->device.device;

    struct error *error = recorder_begin(&run->recorder, &options);
    if (!error) {
        watch_signals(run, loop);
        progress_start(&run->progress, loop, &run->recorder);
        uv_run(loop, UV_RUN_DEFAULT);
        error = TAKE(run->recorder.error);
    }
    if (run->recorder.has_profile)
        print_result(run);
    const struct conversation_totals *totals = &run->recorder.conversation.totals;
    *status = totals->timed_out ? 0 : totals->status;
    recorder_deinit(&run->recorder);
    uv_loop_close(loop);
    return error;
}

static struct error *parse_and_record(struct run *run, int argc, char **argv, int *status)
{
    const struct option_binding bindings[] = {
        {&device_group, &run->device},    {&target_group, &run->request},
        {&sampling_group, &run->request}, {&group, &run->settings},
        {&symbol_group, &run->symbols},   {0},
    };
    struct operands operands;
    TRY(options_parse(&record_command, bindings, argc, argv, &operands));
    TRY(record_request_complete(&record_command, &operands, &run->request));
    return record(run, status);
}

static struct error *run_record(int argc, char **argv, int *status)
{
    AUTO(run_deinit) struct run run = {.settings.output = DEFAULT_CAPTURE};
    struct error *error = parse_and_record(&run, argc, argv, status);
    /* With a command, 2 could be that command's own status. */
    bool has_command = run.request.command.count;
    for (int i = 1; i < argc - 1; i++)
        has_command |= !strcmp(argv[i], "--");
    return error && !error->status && has_command ? error_with_status(error, STATUS_FAILED) : error;
}

const struct command record_command = {
    .name = "record",
    .summary = "profile a command, a process or a whole device",
    .usage = "[--device URL --key-file FILE] [OPTION]... (-- COMMAND... | -p PID | -t TID | -a)",
    .description =
        "Samples the target until it ends, the time is up, or you press Ctrl-C. With a COMMAND,\n"
        "the exit status is that command's, or 125, 126 or 127 as env(1) has them.\n",
    .examples = "farstack record -- ./app --fast\n"
                "farstack record --device tcp://board:7447 --key-file lab.key --symbols build/ -- "
                "/opt/app\n"
                "farstack record --device tcp://board:7447 --key-file lab.key -a --duration 10\n",
    .takes_command = true,
    .run = run_record,
};
