#include "agent/serve/one_run.h"

#include <errno.h>
#include <stdio.h>

#include "agent/serve/rendezvous.h"

enum {
    CHECK_MS = 1000,
    /* The host may have other devices to log in to first. */
    FIRST_WAIT_MS = 10 * 60 * 1000,
    /* For a standard input that never closes, because the network went silent. */
    LAST_WAIT_MS = 10 * 1000,
};

static void stop(struct one_run *run)
{
    if (!run->stopped)
        raise(SIGTERM);
    run->stopped = true;
}

static void check(uv_timer_t *timer)
{
    struct one_run *run = timer->data;
    if (server_is_busy(run->server))
        run->idle_deadline = uv_now(timer->loop) + LAST_WAIT_MS;
    else if (run->input_ended || uv_now(timer->loop) >= run->idle_deadline)
        stop(run);
}

static void on_input(uv_poll_t *input, int status __attribute__((unused)),
                     int events __attribute__((unused)))
{
    struct one_run *run = input->data;
    char byte;
    ssize_t size = TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1));
    if (size < 0 && errno == EAGAIN)
        return;
    uv_poll_stop(input);
    run->input_ended = true;
    if (size > 0)
        stop(run);
    else
        check(&run->timer);
}

/* Neither handle keeps the loop alive: it ends with the server. */
static struct error *watch_host(struct one_run *run, uv_loop_t *loop)
{
    run->input.data = run->timer.data = run;
    run->idle_deadline = uv_now(loop) + FIRST_WAIT_MS;
    uv_timer_init(loop, &run->timer);
    uv_timer_start(&run->timer, check, CHECK_MS, CHECK_MS);
    uv_unref((uv_handle_t *)&run->timer);
    run->watches_input = !uv_poll_init(loop, &run->input, STDIN_FILENO);
    if (!run->watches_input)
        return error_create("--once needs a pipe or a socket as its standard input");
    uv_poll_start(&run->input, UV_READABLE, on_input);
    uv_unref((uv_handle_t *)&run->input);
    return NULL;
}

struct error *one_run_begin(struct one_run *run, uv_loop_t *loop, struct server *server,
                            const char *directory, bool abstract)
{
    run->server = server;
    TRY(watch_host(run, loop));
    if (chdir(directory) && chdir("/"))
        return error_errno(errno, "cannot enter %s", directory);
    setenv("PWD", directory, true);

    int listener;
    AUTO_FREE char *place = NULL;
    TRY(rendezvous_listen(abstract, &listener, &place));
    TRY(server_listen_on(server, listener));
    printf("farstack:%s\n", place);
    fflush(stdout);
    return NULL;
}

void one_run_close(struct one_run *run)
{
    if (run->server)
        uv_close((uv_handle_t *)&run->timer, NULL);
    if (run->watches_input)
        uv_close((uv_handle_t *)&run->input, NULL);
}
