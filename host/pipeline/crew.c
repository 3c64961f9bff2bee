#include "host/pipeline/crew.h"

#include "host/capture/capture_parts.h"

/* How far the threads may get ahead of the part that is being delivered. */
enum { PARTS_AHEAD_EACH = 3, BATCHES_AHEAD_EACH = 96 };

struct part_queue {
    struct batch *first, *last;
    size_t count;
    bool is_finished;
};

struct crew {
    pthread_mutex_t lock; /* for all below */
    pthread_cond_t changed;
    struct capture_parts parts;
    size_t threads, claimed, delivered; /* the last two count parts */
    struct part_queue *queues;          /* a ring, by the part's number */
    size_t ring_size, waiting;          /* batches, in all the queues */
    struct batch *spare;
    const struct crew_client *client;
};

struct member {
    struct crew *crew;
    struct walker *walker;
    struct capture_source source;
    struct part_queue *queue;
    struct batch *batch;
    bool delivers;
    pthread_t thread;
};

static struct part_queue *oldest_queue(struct crew *crew)
{
    return &crew->queues[crew->delivered % crew->ring_size];
}

/* Delivers all that is next in order. It lets go of the lock meanwhile. */
static void deliver_ready(struct crew *crew)
{
    while (crew->delivered < crew->claimed) {
        struct part_queue *queue = oldest_queue(crew);
        struct batch *batch = queue->first;
        if (!batch && !queue->is_finished)
            return;
        if (batch) {
            queue->first = batch->next;
            pthread_mutex_unlock(&crew->lock);
            batch_deliver(batch, crew->client->receive, crew->client->context);
            pthread_mutex_lock(&crew->lock);
            batch->next = crew->spare;
            crew->spare = batch;
            queue->count--;
            crew->waiting--;
        } else {
            *queue = (struct part_queue){0};
            crew->delivered++;
        }
        pthread_cond_broadcast(&crew->changed);
    }
}

/* The oldest part must be able to go on, however much the later ones have piled up. */
static bool is_too_far_ahead(struct crew *crew, const struct part_queue *queue)
{
    return crew->waiting >= crew->threads * BATCHES_AHEAD_EACH &&
           (queue != oldest_queue(crew) || queue->count >= BATCHES_AHEAD_EACH / 8);
}

static void queue_batch(struct member *member)
{
    struct crew *crew = member->crew;
    struct part_queue *queue = member->queue;
    struct batch *batch = TAKE(member->batch);
    batch->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = batch;
    queue->last = batch;
    queue->count++;
    crew->waiting++;
    pthread_cond_broadcast(&crew->changed);
}

static void take_spare_batch(struct member *member)
{
    struct crew *crew = member->crew;
    member->batch = crew->spare ?: must_calloc(1, sizeof(*member->batch));
    crew->spare = member->batch->next;
}

static void hand_over(struct member *member)
{
    struct crew *crew = member->crew;
    pthread_mutex_lock(&crew->lock);
    queue_batch(member);
    for (;; pthread_cond_wait(&crew->changed, &crew->lock)) {
        if (member->delivers)
            deliver_ready(crew);
        if (!is_too_far_ahead(crew, member->queue))
            break;
    }
    take_spare_batch(member);
    pthread_mutex_unlock(&crew->lock);
}

static void on_event(void *context, const struct event *event)
{
    struct member *member = context;
    struct walker *walker = member->walker;
    if (event->type == EVENT_SAMPLE && event->sample.snapshot.arch) {
        walker_aim(walker, tasks_thread(&walker->tasks, event->pid, event->tid), event);
        walk_stack(&walker->input, &walker->walk);
        struct walked walk = walked_of(&walker->walk);
        batch_add(member->batch, event, &walk);
    } else {
        walker_apply(walker, event);
        batch_add(member->batch, event, NULL);
    }
    if (batch_is_full(member->batch))
        hand_over(member);
}

/* False if there is none to be had now. It lets go of the lock meanwhile. */
static bool run_next_part(struct member *member)
{
    struct crew *crew = member->crew;
    struct capture_part part;
    /* The first parts are for the others, so that even a single one keeps two threads busy. */
    if (crew->claimed - crew->delivered == crew->ring_size ||
        (member->delivers && crew->claimed + 1 < crew->threads) ||
        !capture_parts_next(&crew->parts, &part))
        return false;
    member->queue = &crew->queues[crew->claimed++ % crew->ring_size];
    take_spare_batch(member);
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    capture_part_run(&member->source, &part, &(struct event_sink){on_event, member});
    pthread_mutex_lock(&crew->lock);
    queue_batch(member);
    member->queue->is_finished = true;
    return true;
}

static void *work(void *context)
{
    struct member *member = context;
    struct crew *crew = member->crew;
    pthread_mutex_lock(&crew->lock);
    for (;;) {
        if (member->delivers)
            deliver_ready(crew);
        if (crew->parts.next == UINT64_MAX &&
            (!member->delivers || crew->delivered == crew->claimed))
            break;
        if (!run_next_part(member))
            pthread_cond_wait(&crew->changed, &crew->lock);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

/* As many as the system allows. The first is the caller. */
static void start_members(struct crew *crew, struct member *members, struct walker *const *walkers,
                          size_t count)
{
    pthread_mutex_lock(&crew->lock);
    for (; crew->threads < count; crew->threads++) {
        struct member *member = &members[crew->threads];
        *member = (struct member){crew, walkers[crew->threads], .delivers = !crew->threads};
        if (!capture_parts_open(&crew->parts, &member->source))
            break;
        if (!member->delivers && pthread_create(&member->thread, NULL, work, member)) {
            capture_parts_close(&crew->parts, &member->source);
            break;
        }
    }
    pthread_mutex_unlock(&crew->lock);
}

bool crew_run(struct capture_source *source, struct walker *const *walkers, size_t count,
              const struct crew_client *client)
{
    AUTO_FREE struct member *members = must_calloc(count, sizeof(*members));
    AUTO_FREE struct part_queue *queues = must_calloc(count * PARTS_AHEAD_EACH, sizeof(*queues));
    struct crew crew = {.lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER,
                        .parts = capture_parts_begin(source),
                        .queues = queues,
                        .ring_size = count * PARTS_AHEAD_EACH,
                        .client = client};
    start_members(&crew, members, walkers, count);
    if (crew.threads) {
        client->prepare(client->context);
        work(&members[0]);
    }
    for (size_t i = 0; i < crew.threads; i++) {
        if (i)
            pthread_join(members[i].thread, NULL);
        capture_parts_close(&crew.parts, &members[i].source);
    }
    while (crew.spare) {
        struct batch *batch = crew.spare;
        crew.spare = batch->next;
        batch_destroy(batch);
    }
    return crew.threads;
}
