#include "host/cli/steps/sched_recording.h"

#include <errno.h>

#include "host/cli/options/device_list.h"
#include "host/cli/steps/load.h"
#include "host/cli/steps/progress.h"
#include "shared/base/clock.h"
#include "shared/base/file.h"

/* There is no command, but a device may send anything. */
static void drop_output(void *context __attribute__((unused)), int stream __attribute__((unused)),
                        const void *bytes __attribute__((unused)),
                        size_t size __attribute__((unused)))
{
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
    struct recorder_options options = {
        .transport.command_output = STDERR_FILENO,
        .request = &request,
        .output = path,
        .description.target = "-a",
        .resolve = resolve_options_of(recording->symbols),
        .notices = progress_warnings(&progress),
        .on_output = drop_output,
    };
    options.resolve.search.warnings = options.resolve.pipeline.warnings = options.notices;
    AUTO(recorder_group_deinit) struct recorder_group group;
    TRY(recorder_group_init(&group, &options, &recording->device, 1, NULL));
    TRY(progress_record(&progress, &group));
    struct recorder *recorder = group.recorders.items;
    if (recorder->has_profile) {
        *out = recorder->profile;
        recorder->profile = (struct profile){0};
    }
    return TAKE(recorder->error);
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
