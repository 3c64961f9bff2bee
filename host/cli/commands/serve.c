#include <dirent.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "host/base/parallel.h"
#include "host/cli/commands/command_table.h"
#include "host/cli/options/record_options.h"
#include "host/cli/steps/load.h"
#include "host/lab/lab.h"
#include "host/output/json.h"
#include "shared/base/clock.h"
#include "shared/signals/stop_signals.h"

enum { MAX_THREADS = 256, CAPTURES_PER_DEVICE = 4 };
static const uint64_t longest_segment = 10 * NS_PER_SECOND;

struct settings {
    const char *listen, *folder;
    name_list key_paths, labels;
    uint64_t rotate_time, rotate_size, quota, interval, threads;
    bool once;
};

#define FIELD(name) offsetof(struct settings, name)
static const struct option_spec specs[] = {
    {"listen", 0, "ADDR:PORT", "where agents dial in; ADDR is numeric", option_string,
     FIELD(listen)},
    {"out", 0, "DIR", "captures go to DIR/DEVICE/TIME.fstk", option_string, FIELD(folder)},
    {"key-file", 0, "FILE|DIR",
     "a device's key, or a folder of *.key files; may be repeated. A key's name is its device's",
     option_list, FIELD(key_paths)},
    {"label", 0, "KEY=VALUE", "a note to keep with every capture", option_label, FIELD(labels)},
    {"rotate-time", 0, "SECONDS", "begin a new capture after this long (default: 600)",
     option_seconds, FIELD(rotate_time)},
    {"rotate-size", 0, "BYTES", "or once it is this large (default: 64M)", option_size,
     FIELD(rotate_size)},
    {"quota", 0, "BYTES", "remove the oldest captures to keep DIR within this size", option_size,
     FIELD(quota)},
    {"every", 0, "SECONDS", "start a device's recordings no more often than this", option_seconds,
     FIELD(interval)},
    {"once", 0, NULL, "record each device once, and exit; with status 2 if any failed", option_flag,
     FIELD(once)},
    {"jobs", 'j', "N", "threads that unwind (default: one for each CPU, up to 8)", option_positive,
     FIELD(threads)},
    {0},
};
static const struct option_group group = {"Lab", specs};

struct run {
    struct settings settings;
    struct record_request request;
    struct symbol_options symbols;
    VECTOR(struct key) keys;
    struct lab *lab;
    struct stop_signals signals;
};

static void run_deinit(struct run *run)
{
    vector_deinit(&run->settings.key_paths);
    vector_deinit(&run->settings.labels);
    record_request_deinit(&run->request);
    symbol_options_deinit(&run->symbols);
    vector_deinit(&run->keys);
}

static struct error *add_key(struct run *run, const char *path)
{
    struct key key;
    TRY(key_load(path, &key));
    TRY(error_prefix(archive_check_device(key.identity), "cannot use the key %s", path));
    vector_for_each (other, &run->keys) {
        if (!strcmp(other->identity, key.identity))
            return error_create("cannot use the key %s: another is named %s too; give each device "
                                "its own with `farstack keygen --name`",
                                path, key.identity);
    }
    vector_push(&run->keys, key);
    return NULL;
}

static int is_key_name(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && dot && !strcasecmp(dot, ".key");
}

static struct error *add_keys(struct run *run, const char *path)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_key_name, alphasort);
    if (count < 0)
        return add_key(run, path);
    struct error *error =
        count ? NULL
              : error_create("%s holds no *.key file; make one with `farstack keygen`", path);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *file = must_format("%s/%s", path, entries[i]->d_name);
        free(entries[i]);
        error = error ?: add_key(run, file);
    }
    return error;
}

static void put_labels(struct json_object *object, const char *const *labels)
{
    for (; *labels; labels++) {
        AUTO_FREE char *label = must_strdup(*labels);
        char *value = label;
        const char *key = strsep(&value, "=");
        json_put_string(object, key, value ?: "");
    }
}

/* On any thread. */
static void write_event(void *context __attribute__((unused)), const struct lab_event *event)
{
    struct json_object *line = json_object_new_object();
    json_put_decimal(line, "time", clock_read(CLOCK_REALTIME) / 1e9, 3);
    const char *const texts[][2] = {{"event", event->name},
                                    {"device", event->device},
                                    {"address", event->address},
                                    {"path", event->path},
                                    {"message", event->message}};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        if (texts[i][1])
            json_put_string(line, texts[i][0], texts[i][1]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(event->counts) && event->counts[i].name; i++)
        json_put_uint(line, event->counts[i].name, event->counts[i].value);
    if (event->labels)
        put_labels(json_put_object(line, "labels"), event->labels);
    flockfile(stdout);
    json_print(line, false, stdout);
    fflush(stdout);
    funlockfile(stdout);
}

static void write_warning(void *context, const char *message)
{
    write_event(context, &(struct lab_event){.name = "warning", .message = message});
}

static void stop(void *context, int signal)
{
    lab_stop(((struct run *)context)->lab, signal);
}

static void abandon(void *context)
{
    lab_abandon(((struct run *)context)->lab);
}

static void on_stopped(void *context)
{
    stop_signals_close(&((struct run *)context)->signals);
}

/* Each device has a socket and a capture or two open. */
static void raise_file_limit(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* Only closed captures can be removed, so the open ones must stay well within the quota. */
static uint64_t rotate_size_of(const struct run *run)
{
    uint64_t share = run->settings.quota / CAPTURES_PER_DEVICE / run->keys.count;
    return run->settings.quota ? MIN(run->settings.rotate_size, share) : run->settings.rotate_size;
}

static struct error *serve(struct run *run)
{
    const struct settings *settings = &run->settings;
    uv_loop_t *loop = uv_default_loop();
    AUTO_FREE char *target = record_request_describe(&run->request);
    struct resolve_options resolve = resolve_options_of(&run->symbols);
    resolve.search.warnings = resolve.pipeline.warnings =
        (struct warning_sink){write_warning, NULL};
    /* Choose the segment length so that a capture is a whole number of segments. */
    run->request.segment_time =
        settings->rotate_time / ((settings->rotate_time - 1) / longest_segment + 1);
    struct lab_options options = {
        .setting = {.loop = loop,
                    .request = &run->request,
                    .description = {.target = target,
                                    .labels = settings->labels.items,
                                    .label_count = settings->labels.count},
                    .rotate_time = settings->rotate_time,
                    .rotate_size = rotate_size_of(run),
                    .log = {write_event, NULL}},
        .listen = settings->listen,
        .folder = settings->folder,
        .quota = settings->quota,
        .keys = run->keys.items,
        .key_count = run->keys.count,
        .resolve = &resolve,
        .threads = MIN(settings->threads ?: parallel_threads(0), MAX_THREADS),
        .interval = settings->interval,
        .once = settings->once,
        .on_stopped = on_stopped,
        .context = run,
    };
    raise_file_limit();
    run->signals = (struct stop_signals){.stop = stop, .abandon = abandon, .context = run};
    stop_signals_watch(&run->signals, loop);
    struct error *error = lab_start(&options, &run->lab);
    if (error)
        on_stopped(run);
    uv_run(loop, UV_RUN_DEFAULT);
    size_t failures = lab_destroy(run->lab);
    uv_loop_close(loop);
    return failures && settings->once
               ? error_create("%zu of %zu recordings failed; the log says why", failures,
                              run->keys.count)
               : error;
}

static struct error *run_serve(int argc, char **argv, int *status __attribute__((unused)))
{
    AUTO(run_deinit)
    struct run run = {.settings = {.rotate_time = 600 * NS_PER_SECOND, .rotate_size = 64 << 20}};
    const struct option_binding bindings[] = {
        {&group, &run.settings},         {&target_group, &run.request},
        {&sampling_group, &run.request}, {&waiting_group, &run.request},
        {&symbol_group, &run.symbols},   {0}};
    struct operands operands;
    TRY(options_parse(&serve_command, bindings, argc, argv, &operands));
    if (!run.settings.listen || !run.settings.folder || !run.settings.key_paths.count)
        return usage_error(&serve_command, "--listen, --out and --key-file are needed");
    const struct record_request *request = &run.request;
    if (!operands.count && !request->pids.count && !request->tids.count && !request->app)
        run.request.system_wide = true;
    TRY(record_request_complete(&serve_command, &operands, &run.request));
    vector_for_each (path, &run.settings.key_paths)
        TRY(add_keys(&run, *path));
    return serve(&run);
}

const struct command serve_command = {
    .name = "serve",
    .summary = "record a lab of devices whose agents dial in",
    .usage = "--listen ADDR:PORT --out DIR --key-file (FILE | DIR)... [OPTION]... [-- COMMAND...]",
    .description =
        "Records the target (default: -a) on each device that calls with `farstack-agent "
        "--connect`,\nand again whenever that ends. It logs JSON lines to standard output.\n",
    .examples = "farstack serve --listen 0.0.0.0:7447 --out captures --key-file keys/ --quota 50G\n"
                "farstack serve --listen :7447 --out captures --key-file keys/ --app game "
                "--duration 30 --every 600\n",
    .takes_command = true,
    .run = run_serve,
};
