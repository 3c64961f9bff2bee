/* A fetcher whose agent is there, and never answers. */
#include "host/device/fetcher.h"

#include "tests/unit/unit.h"

struct bench {
    struct fetcher fetcher;
    struct link *host;
    struct error *errors[2];
    unsigned requests;
};

static void fetch_twice(uv_work_t *work)
{
    struct bench *bench = work->data;
    for (size_t i = 0; i < ARRAY_SIZE(bench->errors); i++)
        bench->errors[i] = fetcher_fetch(&bench->fetcher, &(struct identity){0}, "", -1);
}

static void hang_up(uv_work_t *work, int status __attribute__((unused)))
{
    struct bench *bench = work->data;
    fetcher_close(&bench->fetcher);
    link_close(bench->host);
}

static void on_opened(void *context, struct link *link)
{
    struct bench *bench = context;
    if (link == bench->host)
        fetcher_set_link(&bench->fetcher, link);
}

static struct error *on_received(void *context, struct link *link __attribute__((unused)),
                                 uint64_t sequence __attribute__((unused)),
                                 const struct message *message)
{
    ((struct bench *)context)->requests += message->type == MESSAGE_FETCH;
    return NULL;
}

static void on_closed(void *context __attribute__((unused)),
                      struct link *link __attribute__((unused)), struct error *error)
{
    error_destroy(error);
}

TEST(a_silent_agent_fails_the_fetch_and_is_not_asked_again)
{
    static const struct link_handler handler = {
        .opened = on_opened, .received = on_received, .closed = on_closed};
    uv_loop_t *loop = uv_default_loop();
    struct key key;
    assert_ok(key_generate(NULL, &key));
    int sockets[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets), 0);
    struct bench bench = {0};
    struct link_options options = {&handler, &bench, &key, 1};
    fetcher_init(&bench.fetcher, loop);
    fetcher_set_patience(&bench.fetcher, 1);
    link_adopt(loop, sockets[0], true, &options);
    bench.host = link_adopt(loop, sockets[1], false, &options);
    uv_work_t work = {.data = &bench};
    uv_queue_work(loop, &work, fetch_twice, hang_up);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);

    assert_int_equal(bench.requests, 1);
    assert_error(bench.errors[0], "does not answer");
    assert_error(bench.errors[1], "gone");
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_silent_agent_fails_the_fetch_and_is_not_asked_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
