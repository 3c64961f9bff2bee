#include "host/cli/steps/progress.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "host/cli/options/command.h"
#include "host/output/text.h"
#include "shared/base/clock.h"
#include "shared/base/file.h"

enum { REFRESH_MS = 200 };

static void erase(struct progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}

/* The figures of all devices together, and the state of the one that is furthest behind. */
struct overview {
    enum recorder_phase phase;
    uint64_t start_time, samples, lost, bytes, whole, unwound;
    bool cut;
};

static struct overview overview_of(const struct progress *progress)
{
    struct overview all = {.phase = RECORDER_DONE};
    for (size_t i = 0; i < progress->count; i++) {
        const struct recorder *recorder = &progress->recorders[i];
        all.phase = MIN(all.phase, recorder->phase);
        all.start_time = MAX(all.start_time, recorder->start_time);
        all.samples += recorder->session.conversation.totals.samples;
        all.lost += recorder->session.conversation.totals.lost;
        all.bytes += recorder->session.conversation.totals.sample_bytes;
        all.whole += recorder->whole;
        all.unwound += recorder->unwound;
        all.cut |=
            recorder->phase == RECORDER_SAMPLING && !recorder->session.conversation.connected;
    }
    return all;
}

static void describe(const struct progress *progress, struct buffer *line)
{
    struct overview all = overview_of(progress);
    if (all.phase == RECORDER_STARTING) {
        buffer_printf(line, "connecting");
        return;
    }
    if (all.phase != RECORDER_SAMPLING)
        buffer_printf(line, "resolving");
    else
        buffer_printf(line, "%s %.1f s", all.cut ? "reconnecting" : "recording",
                      (double)(clock_now() - all.start_time) / NS_PER_SECOND);
    if (all.phase == RECORDER_SAMPLING && progress->recorders->session.request.last) {
        buffer_printf(line, ", on the device (Ctrl-C fetches the last of it)");
        return;
    }
    buffer_printf(line, ", %s samples", text_count(all.samples).text);
    if (all.unwound)
        buffer_printf(line, ", %s complete", text_share(all.whole, all.unwound).text);
    buffer_printf(line, ", %s lost, %s", text_count(all.lost).text, text_size(all.bytes).text);
    if (all.phase == RECORDER_SAMPLING)
        buffer_printf(line, " (Ctrl-C stops)");
}

static void on_refresh(uv_timer_t *timer)
{
    struct progress *progress = timer->data;
    AUTO_BUFFER struct buffer line = {0};
    describe(progress, &line);
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    flockfile(stderr);
    /* The cursor goes back to the start, so that a local command prints over the line. */
    if (!progress->output_is_mid_line) {
        fprintf(stderr, "\r%.*s\033[K\r", size.ws_col ? size.ws_col - 1 : 79, buffer_string(&line));
        progress->shown = true;
    }
    funlockfile(stderr);
}

struct error *progress_record(struct progress *progress, struct recorder_group *group)
{
    TRY(recorder_group_begin(group));
    progress->recorders = group->recorders.items;
    progress->count = group->recorders.count;
    progress->timer.data = progress;
    uv_timer_init(uv_default_loop(), &progress->timer);
    const char *terminal = getenv("TERM");
    if (isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb")))
        uv_timer_start(&progress->timer, on_refresh, REFRESH_MS, REFRESH_MS);
    recorder_group_run(group);
    erase(progress);
    uv_close((uv_handle_t *)&progress->timer, NULL);
    return NULL;
}

static void print_warning(void *progress, const char *message)
{
    flockfile(stderr);
    erase(progress);
    stderr_warnings.emit(stderr_warnings.context, message);
    funlockfile(stderr);
}

struct warning_sink progress_warnings(struct progress *progress)
{
    return (struct warning_sink){print_warning, progress};
}

void progress_pass_output(struct progress *progress, int fd, const void *bytes, size_t size)
{
    flockfile(stderr);
    erase(progress);
    if (size && file_write_all(fd, bytes, size) && isatty(fd))
        progress->output_is_mid_line = ((const char *)bytes)[size - 1] != '\n';
    funlockfile(stderr);
}
