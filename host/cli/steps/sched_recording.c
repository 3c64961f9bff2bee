#include "host/cli/steps/sched_recording.h"

#include <errno.h>

#include "host/cli/options/device_list.h"
#include "host/cli/steps/load.h"
#include "host/cli/steps/progress.h"
#include "shared/base/clock.h"
#include "shared/base/file.h"
#include "shared/signals/stop_signals.h"

static void stop(void *recorder, int signal)
{
    recorder_stop(recorder, signal);
}

static void abandon(void *recorder)
{
    recorder_abandon(recorder);
}

static void on_change(void *context)
{
    if (((struct recorder *)context)->phase == RECORDER_DONE)
        uv_stop(uv_default_loop());
}

/* There is no command, but a device may send anything. */
static void drop_output(void *context __attribute__((unused)), int stream __attribute__((unused)),
                        const void *bytes __attribute__((unused)),
                        size_t size __attribute__((unused)))
{
}

static void run_to_end(struct recorder *recorder, struct progress *progress)
{
    uv_loop_t *loop = uv_default_loop();
    recorder_reach(recorder);
    recorder_begin(recorder);
    struct stop_signals signals = {.stop = stop, .abandon = abandon, .context = recorder};
    stop_signals_watch(&signals, loop);
    progress_start(progress, loop, recorder, 1);
    if (recorder->phase != RECORDER_DONE)
        uv_run(loop, UV_RUN_DEFAULT);
    progress_stop(progress);
    stop_signals_close(&signals);
    uv_run(loop, UV_RUN_DEFAULT); /* for the farewell */
    uv_loop_close(loop);
}

static struct error *record_into(const struct sched_recording *recording, const char *path,
                                 struct profile *out)
{
    struct record_request request = {.system_wide = true,
                                     .scheduler = true,
                                     .duration = recording->duration,
                                     .frequency = recording->frequency,
                                     .patience = DEFAULT_PATIENCE_SECONDS * NS_PER_SECOND};
    struct progress progress = {0};
    AUTO(recorder_deinit) struct recorder recorder;
    struct recorder_options options = {
        .transport = device_transport_options(&recording->device, &request, STDERR_FILENO),
        .request = &request,
        .output = path,
        .target = "-a",
        .resolve = resolve_options_of(recording->symbols),
        .notices = progress_warnings(&progress),
        .on_output = drop_output,
        .on_change = on_change,
        .context = &recorder,
    };
    options.resolve.search.warnings = options.resolve.pipeline.warnings = options.notices;
    TRY(recorder_init(&recorder, &options));
    run_to_end(&recorder, &progress);
    if (recorder.has_profile) {
        *out = recorder.follower.profile;
        recorder.follower.profile = (struct profile){0};
    }
    return TAKE(recorder.error);
}

struct error *sched_recording_run(const struct sched_recording *recording, struct profile *out)
{
    if (recording->output)
        return record_into(recording, recording->output, out);
    const char *parent = file_temporary_folder("/tmp");
    AUTO_FREE char *folder = must_format("%s/farstack-XXXXXX", parent);
    if (!mkdtemp(folder))
        return error_remedy(error_errno(errno, "cannot make a folder in %s", parent),
                            "set TMPDIR, or name a capture with -o");
    AUTO_FREE char *path = must_format("%s/sched.fstk", folder);
    struct error *error = record_into(recording, path, out);
    /* The error of a recording that was cut short says that the rest is in this file. */
    if (!error || !out->events.count) {
        unlink(path);
        rmdir(folder);
    }
    return error;
}
