#include "host/session/monitor.h"

enum { TABLE_ITEMS = 2 << 20, FACT_BYTES = 32 << 20 };

static void become_done(struct monitor *monitor)
{
    monitor->error = monitor->error ?: TAKE(monitor->feed_error);
    monitor->is_done = true;
    conversation_close(&monitor->session.conversation);
    monitor->options.on_done(monitor->options.context);
}

static void on_snapshot(void *context, struct live_snapshot *snapshot)
{
    struct monitor *monitor = context;
    monitor->options.on_snapshot(monitor->options.context, snapshot);
}

/* Told to quit, the feed is done before the device has ended its command. */
static void on_feed_done(void *context, struct error *error)
{
    struct monitor *monitor = context;
    monitor->is_feeding = false;
    monitor->feed_error = error;
    if (monitor->session.conversation.ended)
        become_done(monitor);
    else if (error)
        conversation_stop(&monitor->session.conversation, SIGTERM);
}

static struct error *store(void *context, enum block_kind kind __attribute__((unused)),
                           const struct message *message)
{
    return live_feed_add(((struct monitor *)context)->feed, message);
}

static struct error *on_started(void *context,
                                const struct message *started __attribute__((unused)))
{
    struct monitor *monitor = context;
    TRY(live_feed_start(monitor->feed));
    monitor->is_feeding = true;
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
    if (monitor->is_feeding)
        live_feed_stop(monitor->feed, true);
    else
        become_done(monitor);
}

struct error *monitor_begin(struct monitor *monitor, const struct monitor_options *options)
{
    static const struct conversation_handler handler = {
        .started = on_started, .store = store, .output = on_output, .ended = on_ended};
    *monitor = (struct monitor){.options = *options};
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
                            &monitor->profile));
    monitor->feed = live_feed_create(&(struct live_feed_options){.loop = uv_default_loop(),
                                                                 .profile = monitor->profile,
                                                                 .interval = options->interval,
                                                                 .on_snapshot = on_snapshot,
                                                                 .on_done = on_feed_done,
                                                                 .context = monitor});
    TRY(session_reach(&monitor->session));
    session_begin(&monitor->session);
    return NULL;
}

void monitor_deinit(struct monitor *monitor)
{
    live_feed_destroy(monitor->feed);
    live_profile_destroy(monitor->profile);
    error_destroy(monitor->feed_error);
    session_deinit(&monitor->session);
    error_destroy(monitor->error);
}

void monitor_stop(struct monitor *monitor, int signal, bool wants_snapshot)
{
    struct conversation *conversation = &monitor->session.conversation;
    if (monitor->is_done)
        return;
    if (!wants_snapshot) {
        live_feed_stop(monitor->feed, false);
        fetcher_give_up(&conversation->fetcher);
    }
    conversation_interrupt(conversation, signal);
}

void monitor_abandon(struct monitor *monitor)
{
    if (!monitor->is_done)
        conversation_abandon(&monitor->session.conversation, error_create("interrupted"));
}
