#include "host/session/worker.h"

#include <semaphore.h>

#include "tests/unit/unit.h"

struct bench {
    uv_loop_t loop;
    struct worker *worker;
    struct request waiting, quick;
    sem_t gate;
    char answers[8];
};

static struct error *wait_at_gate(void *context)
{
    sem_wait(&((struct bench *)context)->gate);
    return error_create("w");
}

static struct error *answer_at_once(void *context __attribute__((unused)))
{
    return error_create("q");
}

/* The quick request is posted again from its own answer, and the second answer opens the gate. */
static void on_done(void *context, struct error *error)
{
    struct bench *bench = context;
    size_t count = strlen(bench->answers);
    bench->answers[count] = error->message[0];
    error_destroy(error);
    assert_false(bench->quick.is_pending);
    if (count == 0)
        worker_post(bench->worker, &bench->quick);
    else if (count == 1)
        sem_post(&bench->gate);
    else
        worker_close(bench->worker);
}

TEST(a_request_that_waits_holds_up_neither_the_loop_nor_another_thread)
{
    struct bench bench = {.waiting = {.run = wait_at_gate, .on_done = on_done, .context = &bench},
                          .quick = {.run = answer_at_once, .on_done = on_done, .context = &bench}};
    sem_init(&bench.gate, 0, 0);
    uv_loop_init(&bench.loop);
    assert_ok(worker_create(&bench.loop, 2, &bench.worker));
    worker_post(bench.worker, &bench.waiting);
    worker_post(bench.worker, &bench.quick);
    uv_run(&bench.loop, UV_RUN_DEFAULT);
    assert_string_equal(bench.answers, "qqw");
    assert_int_equal(uv_loop_close(&bench.loop), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_that_waits_holds_up_neither_the_loop_nor_another_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
