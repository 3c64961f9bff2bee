#include "host/cli/progress.h"

#include <stdio.h>
#include <sys/ioctl.h>

#include "host/cli/command.h"
#include "host/views/text.h"
#include "shared/clock.h"
#include "shared/file.h"

enum { REFRESH_MS = 200 };

static void erase(struct progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}

static void describe(const struct recorder *recorder, struct buffer *line)
{
    const struct conversation_totals *totals = &recorder->conversation.totals;
    if (recorder->phase == RECORDER_STARTING) {
        buffer_printf(line, "connecting");
        return;
    }
    if (recorder->phase != RECORDER_SAMPLING)
        buffer_printf(line, "resolving");
    else
        buffer_printf(line, "%s %.1f s",
                      recorder->conversation.connected ? "recording" : "reconnecting",
                      (double)(clock_now() - recorder->start_time) / NS_PER_SECOND);
    buffer_printf(line, ", %s samples", text_count(totals->samples).text);
    uint64_t whole = recorder->follower.whole, unwound = recorder->follower.unwound;
    if (unwound)
        buffer_printf(line, ", %s complete", text_share(whole, unwound).text);
    buffer_printf(line, ", %s lost, %s", text_count(totals->lost).text,
                  text_size(totals->sample_bytes).text);
    if (recorder->phase == RECORDER_SAMPLING)
        buffer_printf(line, " (Ctrl-C stops)");
}

static void on_refresh(uv_timer_t *timer)
{
    struct progress *progress = timer->data;
    AUTO_BUFFER struct buffer line = {0};
    describe(progress->recorder, &line);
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

void progress_start(struct progress *progress, uv_loop_t *loop, const struct recorder *recorder)
{
    progress->recorder = recorder;
    progress->timer.data = progress;
    uv_timer_init(loop, &progress->timer);
    const char *terminal = getenv("TERM");
    if (isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb")))
        uv_timer_start(&progress->timer, on_refresh, REFRESH_MS, REFRESH_MS);
}

void progress_stop(struct progress *progress)
{
    erase(progress);
    uv_close((uv_handle_t *)&progress->timer, NULL);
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
