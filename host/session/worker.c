#include "host/session/worker.h"

#include <pthread.h>

#include "shared/base/vector.h"

STAILQ_HEAD(request_queue, request);

struct worker {
    VECTOR(pthread_t) threads;
    uv_async_t has_answers;

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t has_mail;
    struct request_queue mailbox, answered;
    bool is_closing;
};

/* NULL once the worker is closing. */
static struct request *wait_for_request(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    while (STAILQ_EMPTY(&worker->mailbox) && !worker->is_closing)
        pthread_cond_wait(&worker->has_mail, &worker->lock);
    struct request *request = STAILQ_FIRST(&worker->mailbox);
    if (request)
        STAILQ_REMOVE_HEAD(&worker->mailbox, link);
    pthread_mutex_unlock(&worker->lock);
    return request;
}

static void *work(void *context)
{
    struct worker *worker = context;
    for (struct request *request; (request = wait_for_request(worker));) {
        request->error = request->run(request->context);
        pthread_mutex_lock(&worker->lock);
        STAILQ_INSERT_TAIL(&worker->answered, request, link);
        pthread_mutex_unlock(&worker->lock);
        uv_async_send(&worker->has_answers);
    }
    return NULL;
}

static void on_answers(uv_async_t *async)
{
    struct worker *worker = async->data;
    pthread_mutex_lock(&worker->lock);
    struct request *request = STAILQ_FIRST(&worker->answered);
    STAILQ_INIT(&worker->answered);
    pthread_mutex_unlock(&worker->lock);
    for (struct request *next; request; request = next) {
        next = STAILQ_NEXT(request, link);
        request->is_pending = false;
        request->on_done(request->context, TAKE(request->error));
    }
}

struct error *worker_create(uv_loop_t *loop, unsigned threads, struct worker **out)
{
    struct worker *worker = must_malloc(sizeof(*worker));
    *worker = (struct worker){.has_answers.data = worker,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_mail = PTHREAD_COND_INITIALIZER,
                              .mailbox = STAILQ_HEAD_INITIALIZER(worker->mailbox),
                              .answered = STAILQ_HEAD_INITIALIZER(worker->answered)};
    uv_async_init(loop, &worker->has_answers, on_answers);
    while (worker->threads.count < threads) {
        pthread_t thread;
        int failure = pthread_create(&thread, NULL, work, worker);
        if (failure) {
            worker_close(worker);
            return error_errno(failure, "cannot start a thread");
        }
        vector_push(&worker->threads, thread);
    }
    *out = worker;
    return NULL;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void worker_close(struct worker *worker)
{
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->is_closing = true;
    pthread_cond_broadcast(&worker->has_mail);
    pthread_mutex_unlock(&worker->lock);
    vector_for_each (thread, &worker->threads)
        pthread_join(*thread, NULL);
    vector_deinit(&worker->threads);
    uv_close((uv_handle_t *)&worker->has_answers, on_closed);
}

void worker_post(struct worker *worker, struct request *request)
{
    request->is_pending = true;
    pthread_mutex_lock(&worker->lock);
    STAILQ_INSERT_TAIL(&worker->mailbox, request, link);
    pthread_cond_signal(&worker->has_mail);
    pthread_mutex_unlock(&worker->lock);
}
