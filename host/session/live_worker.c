#include "host/session/live_worker.h"

#include <poll.h>

#include "shared/base/clock.h"

enum { IDLE_MS = 25, MAX_QUEUED_BYTES = 32 << 20 };

/* Facts come after the samples that they explain, so samples are held back. */
static const uint64_t wait_for_facts = 300 * NS_PER_MS, wait_for_kernel = 20 * NS_PER_SECOND;

static void queue_deinit(message_queue *queue)
{
    vector_for_each (message, queue)
        free(message->bytes);
    vector_deinit(queue);
}

void live_worker_deinit(struct live_worker *worker)
{
    queue_deinit(&worker->facts);
    queue_deinit(&worker->chunks);
    live_snapshot_destroy(worker->snapshot);
    error_destroy(worker->error);
}

static bool enqueue(struct live_worker *worker, message_queue *queue, const void *bytes,
                    size_t size, size_t limit)
{
    if (worker->queued_bytes > limit)
        return false;
    vector_push(queue, (struct queued_message){must_memdup(bytes, size), size, clock_now()});
    worker->queued_bytes += sizeof(struct queued_message) + size;
    return true;
}

struct error *live_worker_add_fact(struct live_worker *worker, const void *bytes, size_t size)
{
    pthread_mutex_lock(&worker->lock);
    bool fits = enqueue(worker, &worker->facts, bytes, size, 4 * MAX_QUEUED_BYTES);
    pthread_mutex_unlock(&worker->lock);
    return fits ? NULL
                : error_create("cannot keep up with the names that the device sends; watch fewer "
                               "processes, with -p");
}

void live_worker_add_chunk(struct live_worker *worker, const struct message *message)
{
    pthread_mutex_lock(&worker->lock);
    if (!enqueue(worker, &worker->chunks, message->bytes, message->size, MAX_QUEUED_BYTES)) {
        struct chunk chunk = chunk_read(message);
        worker->dropped += chunk.samples + chunk.lost;
    }
    pthread_mutex_unlock(&worker->lock);
}

void live_worker_order(struct live_worker *worker, enum live_order order)
{
    pthread_mutex_lock(&worker->lock);
    worker->order = order > worker->order ? order : worker->order;
    pthread_mutex_unlock(&worker->lock);
}

struct live_snapshot *live_worker_take(struct live_worker *worker, bool *done)
{
    pthread_mutex_lock(&worker->lock);
    struct live_snapshot *snapshot = TAKE(worker->snapshot);
    if (snapshot)
        snapshot->lost += worker->dropped;
    *done = worker->done;
    pthread_mutex_unlock(&worker->lock);
    return snapshot;
}

/* Moves the oldest message to `out`, if it had arrived by `time`. */
static bool dequeue(struct live_worker *worker, message_queue *queue, uint64_t time,
                    struct queued_message *out)
{
    pthread_mutex_lock(&worker->lock);
    bool found = queue->count && queue->items->arrival <= time && worker->order != LIVE_QUIT;
    if (found) {
        *out = queue->items[0];
        vector_splice(queue, 0, 1, 0);
        worker->queued_bytes -= sizeof(*out) + out->size;
    }
    pthread_mutex_unlock(&worker->lock);
    return found;
}

/* Stops at `deadline`, so that a backlog does not keep the display from changing. */
static struct error *feed(struct live_worker *worker, message_queue *queue, uint64_t time,
                          uint64_t deadline)
{
    for (struct queued_message queued; dequeue(worker, queue, time, &queued);) {
        AUTO_FREE void *bytes = queued.bytes;
        AUTO_MESSAGE struct message message;
        TRY(message_parse(&message, bytes, queued.size));
        TRY(queue == &worker->facts ? live_profile_add_fact(worker->profile, &message)
                                    : live_profile_add_chunk(worker->profile, &message));
        if (clock_now() >= deadline)
            break;
    }
    return NULL;
}

static void publish(struct live_worker *worker, uint64_t span)
{
    struct live_snapshot *snapshot = live_profile_tick(worker->profile, span);
    pthread_mutex_lock(&worker->lock);
    worker->snapshot = snapshot;
    pthread_mutex_unlock(&worker->lock);
    worker->notify(worker->context);
}

static struct error *work(struct live_worker *worker)
{
    uint64_t start = clock_now(), last_tick = start, due = start + worker->interval;
    for (;; poll(NULL, 0, IDLE_MS)) {
        pthread_mutex_lock(&worker->lock);
        enum live_order order = worker->order;
        bool was_taken = !worker->snapshot;
        pthread_mutex_unlock(&worker->lock);
        if (order == LIVE_QUIT)
            return NULL;
        uint64_t now = clock_now();
        TRY(feed(worker, &worker->facts, now, UINT64_MAX));
        if (order == LIVE_FINISH && was_taken) {
            TRY(feed(worker, &worker->chunks, UINT64_MAX, UINT64_MAX));
            publish(worker, now - last_tick);
            return NULL;
        }
        if (!live_profile_knows_kernel(worker->profile) && now - start < wait_for_kernel)
            continue;
        TRY(feed(worker, &worker->chunks, now - wait_for_facts, now + worker->interval));
        if (was_taken && now >= due + wait_for_facts) {
            publish(worker, now - wait_for_facts - last_tick);
            last_tick = now - wait_for_facts;
            due += (last_tick - due) / worker->interval * worker->interval + worker->interval;
        }
    }
}

static void *run(void *context)
{
    struct live_worker *worker = context;
    worker->error = work(worker);
    pthread_mutex_lock(&worker->lock);
    worker->done = true;
    pthread_mutex_unlock(&worker->lock);
    worker->notify(worker->context);
    return NULL;
}

struct error *live_worker_start(struct live_worker *worker)
{
    int failure = pthread_create(&worker->thread, NULL, run, worker);
    return failure ? error_errno(failure, "cannot start a thread") : NULL;
}
