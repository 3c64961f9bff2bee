#include "agent/replay/replay.h"

#include <pthread.h>
#include <sys/param.h>
#include <sys/queue.h>

struct item {
    STAILQ_ENTRY(item) link;
    uint64_t sequence;
    enum replay_priority priority;
    struct buffer bytes;
};

STAILQ_HEAD(queue, item);

struct replay {
    pthread_mutex_t lock;
    struct queue waiting[PRIORITY_COUNT];
    size_t sizes[PRIORITY_COUNT], limit;
    struct sample_counts totals;
    void (*wake)(void *context);
    void *context;

    /* Only the sending thread uses this. A message gets its number when it is first sent. */
    struct queue sent;
    struct item *sending; /* the next of `sent` to go out, from `offset` on */
    size_t offset;
    uint64_t last_sequence, acknowledged;
};

struct replay *replay_create(size_t limit, void (*wake)(void *context), void *context)
{
    struct replay *replay = must_calloc(1, sizeof(*replay));
    *replay = (struct replay){.limit = limit, .wake = wake, .context = context};
    pthread_mutex_init(&replay->lock, NULL);
    for (size_t i = 0; i < PRIORITY_COUNT; i++)
        STAILQ_INIT(&replay->waiting[i]);
    STAILQ_INIT(&replay->sent);
    return replay;
}

static size_t footprint(const struct item *item)
{
    return sizeof(*item) + item->bytes.size;
}

static struct item *pop(struct queue *queue)
{
    struct item *item = STAILQ_FIRST(queue);
    if (item)
        STAILQ_REMOVE_HEAD(queue, link);
    return item;
}

static void item_destroy(struct item *item)
{
    buffer_deinit(&item->bytes);
    free(item);
}

void replay_destroy(struct replay *replay)
{
    if (!replay)
        return;
    for (size_t i = 0; i < PRIORITY_COUNT; i++)
        STAILQ_CONCAT(&replay->sent, &replay->waiting[i]);
    for (struct item *item; (item = pop(&replay->sent));)
        item_destroy(item);
    pthread_mutex_destroy(&replay->lock);
    free(replay);
}

static void add(struct replay *replay, const void *bytes, size_t size,
                enum replay_priority priority)
{
    struct item *item = must_calloc(1, sizeof(*item));
    item->priority = priority;
    item->bytes = (struct buffer){must_memdup(bytes, size), size, size};
    pthread_mutex_lock(&replay->lock);
    STAILQ_INSERT_TAIL(&replay->waiting[priority], item, link);
    replay->sizes[priority] += footprint(item);
    pthread_mutex_unlock(&replay->lock);
    replay->wake(replay->context);
}

void replay_add(struct replay *replay, struct message_writer *message,
                enum replay_priority priority)
{
    const struct buffer *bytes = message_finish(message);
    add(replay, bytes->bytes, bytes->size, priority);
}

void replay_add_chunk(struct replay *replay, const void *bytes, size_t size,
                      struct sample_counts counts)
{
    pthread_mutex_lock(&replay->lock);
    replay->totals.samples += counts.samples;
    replay->totals.lost += counts.lost;
    pthread_mutex_unlock(&replay->lock);
    add(replay, bytes, size, PRIORITY_SAMPLES);
}

struct sample_counts replay_totals(struct replay *replay)
{
    pthread_mutex_lock(&replay->lock);
    struct sample_counts totals = replay->totals;
    pthread_mutex_unlock(&replay->lock);
    return totals;
}

bool replay_is_full(struct replay *replay)
{
    pthread_mutex_lock(&replay->lock);
    bool full = replay->sizes[PRIORITY_SAMPLES] >= replay->limit;
    pthread_mutex_unlock(&replay->lock);
    return full;
}

static struct item *number_next(struct replay *replay)
{
    struct item *item = NULL;
    pthread_mutex_lock(&replay->lock);
    for (size_t i = 0; i < PRIORITY_COUNT && !item; i++)
        item = pop(&replay->waiting[i]);
    pthread_mutex_unlock(&replay->lock);
    if (item) {
        item->sequence = ++replay->last_sequence;
        STAILQ_INSERT_TAIL(&replay->sent, item, link);
    }
    return item;
}

static void advance(struct replay *replay)
{
    replay->sending = STAILQ_NEXT(replay->sending, link);
    replay->offset = 0;
}

bool replay_next(struct replay *replay, size_t limit, struct replay_part *out)
{
    const struct item *item = replay->sending = replay->sending ?: number_next(replay);
    if (!item)
        return false;
    size_t size = MIN(limit, item->bytes.size - replay->offset);
    *out = (struct replay_part){item->sequence, replay->offset, item->bytes.size,
                                cursor_over(item->bytes.bytes + replay->offset, size)};
    replay->offset += size;
    if (replay->offset == item->bytes.size)
        advance(replay);
    return true;
}

void replay_acknowledge(struct replay *replay, uint64_t sequence)
{
    pthread_mutex_lock(&replay->lock);
    for (struct item *item; (item = STAILQ_FIRST(&replay->sent)) && item->sequence <= sequence;) {
        if (replay->sending == item)
            advance(replay);
        replay->acknowledged = item->sequence;
        replay->sizes[item->priority] -= footprint(item);
        item_destroy(pop(&replay->sent));
    }
    pthread_mutex_unlock(&replay->lock);
}

bool replay_rewind(struct replay *replay, uint64_t sequence, uint64_t offset)
{
    if (sequence < replay->acknowledged || sequence > replay->last_sequence)
        return false;
    struct item *item = STAILQ_FIRST(&replay->sent);
    while (item && item->sequence <= sequence)
        item = STAILQ_NEXT(item, link);
    if (offset && (!item || offset >= item->bytes.size))
        return false;
    replay->sending = item;
    replay->offset = offset;
    return true;
}
