#include "host/session/live_feed.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "host/session/worker.h"
#include "shared/base/clock.h"

enum { MAX_QUEUED_BYTES = 32 << 20 };

/* Facts come after the samples that they explain, so samples are held back. */
static const uint64_t wait_for_facts = 300 * NS_PER_MS, wait_for_kernel = 20 * NS_PER_SECOND;

struct queued_message {
    STAILQ_ENTRY(queued_message) link;
    uint64_t arrival;
    size_t size;
    uint8_t bytes[];
};

STAILQ_HEAD(message_queue, queued_message);

/* What the worker has to itself while the request is pending. */
struct batch {
    struct message_queue facts, chunks; /* chunks are left over if the deadline passes */
    uint64_t deadline;
    uint64_t span; /* of the snapshot to make, or 0 */
    bool is_last;

    size_t fed_bytes;
    struct live_snapshot *snapshot;
};

struct live_feed {
    struct live_feed_options options;
    struct worker *worker; /* from the start until it is done */
    uv_timer_t timer;
    struct request request;
    struct batch batch;

    struct message_queue facts, chunks;
    size_t queued_bytes;
    uint64_t dropped; /* samples */
    uint64_t start, last_tick, next_tick;
    bool is_finishing;
    atomic_bool is_quitting;
};

static void queue_deinit(struct message_queue *queue)
{
    for (struct queued_message *first; (first = STAILQ_FIRST(queue)); free(first))
        STAILQ_REMOVE_HEAD(queue, link);
}

static struct error *feed_queue(struct live_feed *feed, struct message_queue *queue,
                                uint64_t deadline)
{
    while (!STAILQ_EMPTY(queue) && !feed->is_quitting && clock_now() < deadline) {
        AUTO_FREE struct queued_message *queued = STAILQ_FIRST(queue);
        STAILQ_REMOVE_HEAD(queue, link);
        feed->batch.fed_bytes += sizeof(*queued) + queued->size;
        AUTO_MESSAGE struct message message;
        TRY(message_parse(&message, queued->bytes, queued->size));
        TRY(message.type == MESSAGE_CHUNK ? live_profile_add_chunk(feed->options.profile, &message)
                                          : live_profile_add_fact(feed->options.profile, &message));
    }
    return NULL;
}

static struct error *run_batch(void *context)
{
    struct live_feed *feed = context;
    struct batch *batch = &feed->batch;
    TRY(feed_queue(feed, &batch->facts, UINT64_MAX));
    TRY(feed_queue(feed, &batch->chunks, batch->deadline));
    if (batch->span && !feed->is_quitting)
        batch->snapshot = live_profile_tick(feed->options.profile, batch->span);
    return NULL;
}

static void become_done(struct live_feed *feed, struct error *error)
{
    worker_close(TAKE(feed->worker));
    uv_close((uv_handle_t *)&feed->timer, NULL);
    feed->options.on_done(feed->options.context, error);
}

/* Adds the samples that arrived by `time`, and a snapshot if one is due by then. */
static void add_samples_to_batch(struct live_feed *feed, uint64_t time)
{
    for (struct queued_message *first;
         (first = STAILQ_FIRST(&feed->chunks)) && first->arrival <= time;) {
        STAILQ_REMOVE_HEAD(&feed->chunks, link);
        STAILQ_INSERT_TAIL(&feed->batch.chunks, first, link);
    }
    if (time < feed->next_tick && !feed->is_finishing)
        return;
    feed->batch.span = time - feed->last_tick;
    feed->last_tick = time;
    while (feed->next_tick <= time)
        feed->next_tick += feed->options.interval;
}

static void on_timer(uv_timer_t *timer)
{
    struct live_feed *feed = timer->data;
    struct batch *batch = &feed->batch;
    if (feed->is_quitting) {
        become_done(feed, NULL);
        return;
    }
    uint64_t now = clock_now(), wake = feed->start + wait_for_kernel;
    STAILQ_CONCAT(&batch->facts, &feed->facts);
    batch->is_last = feed->is_finishing;
    batch->span = 0;
    /* A backlog must not keep the display from changing. */
    batch->deadline = batch->is_last ? UINT64_MAX : now + feed->options.interval;
    if (batch->is_last) {
        add_samples_to_batch(feed, now);
    } else if (now >= wake || live_profile_knows_kernel(feed->options.profile)) {
        add_samples_to_batch(feed, now - wait_for_facts);
        const struct queued_message *next = STAILQ_FIRST(&feed->chunks);
        wake = MIN(feed->next_tick, next ? next->arrival : UINT64_MAX) + wait_for_facts;
    }
    if (batch->is_last || batch->span || !STAILQ_EMPTY(&batch->facts) ||
        !STAILQ_EMPTY(&batch->chunks))
        worker_post(feed->worker, &feed->request);
    else
        uv_timer_start(timer, on_timer, (wake - now) / NS_PER_MS + 1, 0);
}

/* Through the timer, so that a burst of messages makes one batch. */
static void reconsider(struct live_feed *feed)
{
    if (feed->worker && !feed->request.is_pending)
        uv_timer_start(&feed->timer, on_timer, 0, 0);
}

static void on_batch_done(void *context, struct error *error)
{
    struct live_feed *feed = context;
    struct batch *batch = &feed->batch;
    feed->queued_bytes -= batch->fed_bytes;
    batch->fed_bytes = 0;
    if (batch->snapshot) {
        batch->snapshot->lost += feed->dropped;
        feed->options.on_snapshot(feed->options.context, TAKE(batch->snapshot));
    }
    if (error || batch->is_last)
        become_done(feed, error);
    else
        reconsider(feed);
}

struct live_feed *live_feed_create(const struct live_feed_options *options)
{
    struct live_feed *feed = must_malloc(sizeof(*feed));
    *feed =
        (struct live_feed){.options = *options,
                           .timer.data = feed,
                           .request = {.run = run_batch, .on_done = on_batch_done, .context = feed},
                           .batch.facts = STAILQ_HEAD_INITIALIZER(feed->batch.facts),
                           .batch.chunks = STAILQ_HEAD_INITIALIZER(feed->batch.chunks),
                           .facts = STAILQ_HEAD_INITIALIZER(feed->facts),
                           .chunks = STAILQ_HEAD_INITIALIZER(feed->chunks)};
    return feed;
}

void live_feed_destroy(struct live_feed *feed)
{
    if (!feed)
        return;
    queue_deinit(&feed->facts);
    queue_deinit(&feed->chunks);
    queue_deinit(&feed->batch.facts);
    queue_deinit(&feed->batch.chunks);
    free(feed);
}

struct error *live_feed_start(struct live_feed *feed)
{
    TRY(worker_create(feed->options.loop, 1, &feed->worker));
    uv_timer_init(feed->options.loop, &feed->timer);
    feed->start = feed->last_tick = clock_now();
    feed->next_tick = feed->start + feed->options.interval;
    reconsider(feed);
    return NULL;
}

struct error *live_feed_add(struct live_feed *feed, const struct message *message)
{
    bool is_chunk = message->type == MESSAGE_CHUNK;
    if (is_chunk && feed->queued_bytes > MAX_QUEUED_BYTES) {
        struct chunk chunk = chunk_read(message);
        feed->dropped += chunk.samples + chunk.lost;
        return NULL;
    }
    if (!is_chunk && message_declaration(message->type)->lifetime <= LIFETIME_MOMENT)
        return NULL;
    if (feed->queued_bytes > 4 * MAX_QUEUED_BYTES)
        return error_create("cannot keep up with the names that the device sends; watch fewer "
                            "processes, with -p");
    struct queued_message *queued = must_malloc(sizeof(*queued) + message->size);
    *queued = (struct queued_message){.arrival = clock_now(), .size = message->size};
    memcpy(queued->bytes, message->bytes, message->size);
    struct message_queue *queue = is_chunk ? &feed->chunks : &feed->facts;
    STAILQ_INSERT_TAIL(queue, queued, link);
    feed->queued_bytes += sizeof(*queued) + message->size;
    reconsider(feed);
    return NULL;
}

void live_feed_stop(struct live_feed *feed, bool wants_snapshot)
{
    feed->is_finishing = true;
    if (!wants_snapshot)
        feed->is_quitting = true;
    reconsider(feed);
}
