#include "host/session/monitor.h"

#include "host/tasks/kernel_cache.h"

enum { TABLE_ITEMS = 2 << 20, FACT_BYTES = 32 << 20 };

static void become_done(struct monitor *monitor)
{
    monitor->is_done = true;
    conversation_close(&monitor->conversation);
    uv_close((uv_handle_t *)&monitor->news, NULL);
    monitor->options.on_done(monitor->options.context);
}

static void on_news(uv_async_t *async)
{
    struct monitor *monitor = async->data;
    bool done;
    struct live_snapshot *snapshot = live_worker_take(&monitor->worker, &done);
    if (snapshot)
        monitor->options.on_snapshot(monitor->options.context, snapshot);
    if (!done)
        return;
    /* Told to quit, the worker is done before the device has ended its command. */
    if (monitor->is_working)
        pthread_join(monitor->worker.thread, NULL);
    monitor->is_working = false;
    if (monitor->conversation.ended) {
        monitor->error = monitor->error ?: TAKE(monitor->worker.error);
        become_done(monitor);
    } else if (monitor->worker.error) {
        conversation_stop(&monitor->conversation, SIGTERM);
    }
}

static void notify(void *context)
{
    uv_async_send(&((struct monitor *)context)->news);
}

static struct error *store(void *context, enum block_kind kind, const struct message *message)
{
    struct monitor *monitor = context;
    if (kind == BLOCK_CHUNK)
        live_worker_add_chunk(&monitor->worker, message);
    bool names_nothing = message_declaration(message->type)->lifetime <= LIFETIME_MOMENT;
    return names_nothing ? NULL
                         : live_worker_add_fact(&monitor->worker, message->bytes, message->size);
}

static void on_greeted(void *context, const struct message *hello)
{
    struct monitor *monitor = context;
    monitor->kallsyms = kernel_cache_greet(hello, &monitor->request.cached_kallsyms);
}

static struct error *on_started(void *context, const struct message *started)
{
    struct monitor *monitor = context;
    for (struct cursor fact; kernel_cache_next(monitor->kallsyms, &fact);)
        TRY(live_worker_add_fact(&monitor->worker, fact.at, cursor_left(&fact)));
    TRY(live_worker_start(&monitor->worker));
    monitor->is_working = true;
    monitor->options.on_started(monitor->options.context);

    conversation_tell_notices(started, &monitor->options.resolve.pipeline.warnings);
    return NULL;
}

static void on_fact(void *context, const struct message *fact)
{
    kernel_cache_add_fact(((struct monitor *)context)->kallsyms, fact);
}

static void on_output(void *context, int stream __attribute__((unused)), const void *bytes,
                      size_t size)
{
    struct monitor *monitor = context;
    monitor->options.on_output(monitor->options.context, bytes, size);
}

static void on_ended(void *context, struct error *error)
{
    struct monitor *monitor = context;
    monitor->error = error;
    if (monitor->is_working) {
        live_worker_order(&monitor->worker, LIVE_FINISH);
        return;
    }
    monitor->error = monitor->error ?: TAKE(monitor->worker.error);
    become_done(monitor);
}

struct error *monitor_begin(struct monitor *monitor, const struct monitor_options *options)
{
    static const struct conversation_handler handler = {.greeted = on_greeted,
                                                        .started = on_started,
                                                        .fact = on_fact,
                                                        .output = on_output,
                                                        .ended = on_ended};
    *monitor = (struct monitor){.options = *options,
                                .request = *options->request,
                                .worker = LIVE_WORKER_IDLE,
                                .news.data = monitor};
    monitor->worker.interval = options->interval;
    monitor->worker.notify = notify;
    monitor->worker.context = monitor;
    struct resolve_options *resolve = &monitor->options.resolve;
    resolve->search.local = !options->transport.device;
    resolve->search.fetch = fetcher_fetch;
    resolve->search.fetch_context = &monitor->conversation.fetcher;
    TRY(live_profile_create(resolve,
                            (struct live_limits){options->intervals, TABLE_ITEMS, FACT_BYTES},
                            &monitor->worker.profile));
    TRY(transport_create(&monitor->options.transport, &monitor->transport));

    uv_async_init(options->transport.loop, &monitor->news, on_news);
    conversation_begin(&monitor->conversation,
                       &(struct conversation_options){.transport = monitor->transport,
                                                      .request = &monitor->request,
                                                      .warnings = resolve->pipeline.warnings,
                                                      .handler = &handler,
                                                      .context = monitor,
                                                      .store = store});
    return NULL;
}

void monitor_deinit(struct monitor *monitor)
{
    live_profile_destroy(monitor->worker.profile);
    live_worker_deinit(&monitor->worker);
    kernel_cache_destroy(monitor->kallsyms);
    free(monitor->request.cached_kallsyms);
    transport_destroy(monitor->transport);
    error_destroy(monitor->error);
}

void monitor_stop(struct monitor *monitor, int signal, bool wants_snapshot)
{
    struct conversation *conversation = &monitor->conversation;
    if (monitor->is_done)
        return;
    if (!wants_snapshot) {
        live_worker_order(&monitor->worker, LIVE_QUIT);
        fetcher_give_up(&conversation->fetcher);
    }
    conversation_interrupt(conversation, signal);
}

void monitor_abandon(struct monitor *monitor)
{
    if (!monitor->is_done)
        conversation_abandon(&monitor->conversation, error_create("interrupted"));
}
