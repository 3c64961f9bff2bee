#include "host/lab/resolvers.h"

#include <errno.h>

#include "host/profile/stored.h"
#include "host/session/follower.h"
#include "host/tasks/kernel_cache.h"
#include "shared/base/clock.h"

enum { GLANCE_BLOCKS = 3 };

/* A store remembers what it failed to find, and never lets go of a file. */
static const uint64_t store_lifetime = 120 * NS_PER_SECOND;

STAILQ_HEAD(job_queue, resolver_job);

struct worker {
    struct resolvers *pool;
    pthread_t thread;
    struct object_store *store;
    uint64_t store_expiry;
    struct resolver_job *job;
};

struct resolvers {
    const struct resolve_options *options;
    VECTOR(struct worker) workers;
    uv_async_t has_results;
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct job_queue waiting, done;
    bool closing;
};

static struct error *fetch(void *context, const struct identity *identity, const char *path, int fd)
{
    struct worker *worker = context;
    struct error *error = fetcher_fetch(worker->job->fetcher, identity, path, fd);
    if (error && error->errnum == ENOTCONN)
        worker->store_expiry = 0; /* the next device may have the same file */
    return error;
}

static struct error *renew_store(struct worker *worker)
{
    AUTO_ERROR struct error *overwritten = worker->store ? object_store_check(worker->store) : NULL;
    if (worker->store && !overwritten && clock_now() < worker->store_expiry)
        return NULL;
    object_store_destroy(TAKE(worker->store));
    struct object_search search = worker->pool->options->search;
    search.fetch = fetch;
    search.fetch_context = worker;
    worker->store_expiry = clock_now() + store_lifetime;
    return object_store_create(&search, &worker->store);
}

static void read_facts(struct capture_source *source, void (*take)(void *, const struct message *),
                       void *context)
{
    capture_source_rewind(source);
    while (capture_source_step(source, &(struct source_sink){{NULL, context}, take}))
        continue;
}

static void pass_if_about_files(void *context, const struct message *fact)
{
    const struct source_sink *sink = context;
    if (message_is(fact, "hello") || message_is(fact, "started") || message_is(fact, "identity") ||
        message_is(fact, "image"))
        sink->fact(sink->events.context, fact);
}

static struct error *glance(struct worker *worker, struct capture_source *source)
{
    AUTO_PROFILE struct profile scratch;
    profile_init(&scratch);
    AUTO(pipeline_destroy_at) struct pipeline *pipeline = NULL;
    TRY(pipeline_create(&(struct pipeline_options){0}, worker->store, &scratch, &pipeline));
    struct source_sink sink = pipeline_sink(pipeline);
    read_facts(source, pass_if_about_files, &sink);
    source->reader.offset = worker->job->glance_offset;
    sink.fact = NULL;
    for (int i = 0; i < GLANCE_BLOCKS && capture_source_step(source, &sink);)
        i += source->reader.header.kind == BLOCK_CHUNK;
    return NULL;
}

static void cache_kallsyms(void *context, const struct message *fact)
{
    struct kernel_cache **cache = context;
    if (*cache) {
        kernel_cache_add_fact(*cache, fact);
    } else if (message_is(fact, "hello")) {
        AUTO_FREE char *key = message_dup_string(fact->root, "kallsyms");
        *cache = kernel_cache_create(key);
    }
}

static struct error *keep_block(void *context, bool is_head __attribute__((unused)),
                                const void *bytes, size_t size)
{
    struct resolver_job *job = context;
    buffer_put(vector_push(&job->profile, (struct buffer){0}), bytes, size);
    return NULL;
}

static struct error *resolve(struct worker *worker, struct capture_source *source)
{
    struct resolver_job *job = worker->job;
    if (job->cache_kallsyms) {
        struct kernel_cache *cache = NULL;
        read_facts(source, cache_kallsyms, &cache);
        kernel_cache_destroy(cache);
    }
    AUTO_PROFILE struct profile profile = {0};
    struct pipeline_options options = worker->pool->options->pipeline;
    options.jobs = 1; /* the pool has a thread for each processor */
    TRY(resolve_source(source, &options, worker->store, &profile));
    job->samples = profile.samples.count;
    sums_for_each (sum, &profile)
        job->complete += sum->like.end == STACK_COMPLETE ? sum->count : 0;
    return profile_encode(&profile, 1, &(struct stored_sink){keep_block, job});
}

static struct error *run_job(struct worker *worker)
{
    AUTO(capture_source_deinit) struct capture_source source;
    capture_source_init(&source, &worker->job->reader);
    TRY(TAKE(worker->job->error));
    TRY(renew_store(worker));
    return worker->job->glance_offset ? glance(worker, &source) : resolve(worker, &source);
}

static struct resolver_job *next_job(struct resolvers *pool)
{
    pthread_mutex_lock(&pool->lock);
    while (STAILQ_EMPTY(&pool->waiting) && !pool->closing)
        pthread_cond_wait(&pool->has_work, &pool->lock);
    struct resolver_job *job = STAILQ_FIRST(&pool->waiting);
    if (job)
        STAILQ_REMOVE_HEAD(&pool->waiting, link);
    pthread_mutex_unlock(&pool->lock);
    return job;
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct resolvers *pool = worker->pool;
    while ((worker->job = next_job(pool))) {
        worker->job->error = run_job(worker);
        pthread_mutex_lock(&pool->lock);
        STAILQ_INSERT_TAIL(&pool->done, worker->job, link);
        pthread_mutex_unlock(&pool->lock);
        uv_async_send(&pool->has_results);
    }
    return NULL;
}

static void on_results(uv_async_t *async)
{
    struct resolvers *pool = async->data;
    pthread_mutex_lock(&pool->lock);
    struct resolver_job *job = STAILQ_FIRST(&pool->done);
    STAILQ_INIT(&pool->done);
    pthread_mutex_unlock(&pool->lock);
    for (struct resolver_job *next; job; job = next) {
        next = STAILQ_NEXT(job, link);
        job->on_done(job);
    }
}

/* So that a bad path or --unwinder is found at the start. */
static struct error *check_options(const struct resolve_options *options)
{
    struct object_store *store;
    TRY(object_store_create(&options->search, &store));
    struct error *error = follower_check_options(&options->pipeline, store);
    object_store_destroy(store);
    return error;
}

struct error *resolvers_create(uv_loop_t *loop, const struct resolve_options *options,
                               unsigned threads, struct resolvers **out)
{
    TRY(check_options(options));
    struct resolvers *pool = must_malloc(sizeof(*pool));
    *pool = (struct resolvers){.options = options,
                               .has_results.data = pool,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .has_work = PTHREAD_COND_INITIALIZER,
                               .waiting = STAILQ_HEAD_INITIALIZER(pool->waiting),
                               .done = STAILQ_HEAD_INITIALIZER(pool->done)};
    uv_async_init(loop, &pool->has_results, on_results);
    vector_reserve(&pool->workers, threads); /* they must not move */
    while (pool->workers.count < threads) {
        struct worker *worker = vector_push(&pool->workers, (struct worker){.pool = pool});
        int failure = pthread_create(&worker->thread, NULL, work, worker);
        if (failure) {
            pool->workers.count--;
            resolvers_close(pool);
            return error_remedy(error_errno(failure, "cannot start a thread"), "lower --jobs");
        }
    }
    *out = pool;
    return NULL;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void resolvers_close(struct resolvers *resolvers)
{
    pthread_mutex_lock(&resolvers->lock);
    resolvers->closing = true;
    pthread_cond_broadcast(&resolvers->has_work);
    pthread_mutex_unlock(&resolvers->lock);
    vector_for_each (worker, &resolvers->workers) {
        pthread_join(worker->thread, NULL);
        object_store_destroy(worker->store);
    }
    vector_deinit(&resolvers->workers);
    uv_close((uv_handle_t *)&resolvers->has_results, on_closed);
}

void resolvers_submit(struct resolvers *resolvers, struct resolver_job *job,
                      const struct capture_writer *capture)
{
    job->error = capture_reader_share(&job->reader, capture->fd, capture->path);
    pthread_mutex_lock(&resolvers->lock);
    STAILQ_INSERT_TAIL(&resolvers->waiting, job, link);
    pthread_cond_signal(&resolvers->has_work);
    pthread_mutex_unlock(&resolvers->lock);
}
