#include "host/session/monitor.h"

enum { TABLE_ITEMS = 2 << 20, FACT_BYTES = 32 << 20 };

static void become_done(struct monitor *monitor)
{
    monitor->is_done = true;
    conversation_close(&monitor->session.conversation);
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
    if (monitor->session.conversation.ended) {
        monitor->error = monitor->error ?: TAKE(monitor->worker.error);
        become_done(monitor);
    } else if (monitor->worker.error) {
        conversation_stop(&monitor->session.conversation, SIGTERM);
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

static struct error *on_started(void *context,
                                const struct message *started __attribute__((unused)))
{
    struct monitor *monitor = context;
    TRY(live_worker_start(&monitor->worker));
    monitor->is_working = true;
    monitor->options.on_started(monitor->options.context);
    return NULL;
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
    static const struct conversation_handler handler = {
        .started = on_started, .store = store, .output = on_output, .ended = on_ended};
    *monitor =
        (struct monitor){.options = *options, .worker = LIVE_WORKER_IDLE, .news.data = monitor};
    monitor->worker.interval = options->interval;
    monitor->worker.notify = notify;
    monitor->worker.context = monitor;
    struct resolve_options *resolve = &monitor->options.resolve;
    session_init(&monitor->session,
                 &(struct session_options){.transport = options->transport,
                                           .request = options->request,
                                           .warnings = resolve->pipeline.warnings,
                                           .handler = &handler,
                                           .context = monitor});
    session_offer_files(&monitor->session, &resolve->search);
    TRY(live_profile_create(resolve,
                            (struct live_limits){options->intervals, TABLE_ITEMS, FACT_BYTES},
                            &monitor->worker.profile));
    TRY(session_reach(&monitor->session));

    uv_async_init(uv_default_loop(), &monitor->news, on_news);
    session_begin(&monitor->session);
    return NULL;
}

void monitor_deinit(struct monitor *monitor)
{
    live_profile_destroy(monitor->worker.profile);
    live_worker_deinit(&monitor->worker);
    session_deinit(&monitor->session);
    error_destroy(monitor->error);
}

void monitor_stop(struct monitor *monitor, int signal, bool wants_snapshot)
{
    struct conversation *conversation = &monitor->session.conversation;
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
        conversation_abandon(&monitor->session.conversation, error_create("interrupted"));
}
