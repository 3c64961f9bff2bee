#include "agent/sampler.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "agent/packer.h"
#include "shared/clock.h"

/* The rings wake the thread when they fill. Between times it must see new files while they last. */
enum { IDLE_MS = 50, NICENESS = -10 };
static const uint64_t sweep_interval = 2 * NS_PER_SECOND;

struct sampler {
    struct sampler_parts parts;
    pthread_t id;
    bool started;
    int epoll_fd, stop_fd;
    size_t followed; /* descriptors whose tasks are alive */
    struct fact_thread *facts;
    struct tracker tracker;
    struct packer packer;
    atomic_bool done;
};

/* False when sampling is over. */
static bool wait_for_records(struct sampler *sampler)
{
    struct epoll_event ready[16];
    int count = epoll_wait(sampler->epoll_fd, ready, ARRAY_SIZE(ready), IDLE_MS);
    for (int i = 0; i < count; i++) {
        if (ready[i].data.fd == sampler->stop_fd)
            return false;
        if (ready[i].events & (EPOLLHUP | EPOLLERR)) {
            epoll_ctl(sampler->epoll_fd, EPOLL_CTL_DEL, ready[i].data.fd, NULL);
            sampler->followed--;
        }
    }
    return sampler->followed;
}

static void *run(void *context)
{
    struct sampler *sampler = context;
    struct perf_events *events = sampler->parts.events;
    const struct event_sink sink = {packer_deliver, &sampler->packer};
    /* On a saturated device it would otherwise fall behind. Only this thread is affected. */
    setpriority(PRIO_PROCESS, 0, NICENESS);

    for (uint64_t last_sweep = clock_now(); wait_for_records(sampler);) {
        uint64_t now = clock_now();
        ring_set_drain(&events->rings, now, &sink);
        packer_tick(&sampler->packer, now);
        if (now - last_sweep >= sweep_interval) {
            tracker_sweep(&sampler->tracker);
            last_sweep = now;
        }
    }
    perf_events_enable(events, false);
    ring_set_drain(&events->rings, UINT64_MAX, &sink);
    sampler->packer.lost[LOSS_RING] += perf_events_unreported_loss(events);
    packer_finish(&sampler->packer, clock_now());
    fact_thread_finish(TAKE(sampler->facts));

    sampler->done = true;
    sampler->parts.on_done(sampler->parts.context);
    return NULL;
}

static bool watch(struct sampler *sampler, int fd)
{
    return !epoll_ctl(sampler->epoll_fd, EPOLL_CTL_ADD, fd,
                      &(struct epoll_event){.events = EPOLLIN, .data.fd = fd});
}

static struct error *start(struct sampler *sampler)
{
    const struct sampler_parts *parts = &sampler->parts;
    sampler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    sampler->stop_fd = eventfd(0, EFD_CLOEXEC);
    bool watching = sampler->stop_fd >= 0 && watch(sampler, sampler->stop_fd);
    vector_for_each (descriptor, &parts->events->descriptors) {
        watching = watching && (!descriptor->tracks_tasks || watch(sampler, descriptor->fd));
        sampler->followed += descriptor->tracks_tasks;
    }
    if (!watching)
        return error_errno(errno, "cannot wait for samples");

    TRY(fact_thread_start(parts->kernel, parts->files, parts->replay, &sampler->facts));
    tracker_init(&sampler->tracker, &parts->events->rings, parts->files, sampler->facts);
    TRY(packer_init(&sampler->packer, parts->request, &sampler->tracker, parts->replay));
    int failure = pthread_create(&sampler->id, NULL, run, sampler);
    sampler->started = !failure;
    return failure ? error_errno(failure, "cannot start a thread") : NULL;
}

struct error *sampler_start(const struct sampler_parts *parts, struct sampler **out)
{
    struct sampler *sampler = must_calloc(1, sizeof(*sampler));
    sampler->parts = *parts;
    struct error *error = start(sampler);
    if (error)
        sampler_destroy(sampler);
    else
        *out = sampler;
    return error;
}

void sampler_stop(struct sampler *sampler)
{
    eventfd_write(sampler->stop_fd, 1);
}

bool sampler_is_done(const struct sampler *sampler)
{
    return sampler->done;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->started) {
        sampler_stop(sampler);
        pthread_join(sampler->id, NULL);
    } else if (sampler->facts) {
        fact_thread_finish(sampler->facts);
    }
    packer_deinit(&sampler->packer);
    tracker_deinit(&sampler->tracker);
    close_at(&sampler->epoll_fd);
    close_at(&sampler->stop_fd);
    free(sampler);
}
