#include "agent/perf/witness.h"

#include <errno.h>
#include <sys/param.h>

#include "agent/perf/perf_open.h"
#include "agent/system/machine.h"
#include "shared/base/clock.h"
#include "shared/base/sort.h"

enum { RING_SIZE = 256 << 10, LEAST_RING_SIZE = 16 << 10 };

static struct perf_event_attr attributes_of(enum witness_kind kind)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = kind == WITNESS_ACTIVITY ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY,
        .sample_period = NS_PER_MS,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .inherit = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .task = true,
        .context_switch = kind == WITNESS_ACTIVITY,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

/* A ring keeps the event that it was mapped through alive, so those are the agent's own. */
static struct error *map_rings(struct witnesses *witnesses, size_t size)
{
    struct perf_event_attr attr = attributes_of(WITNESS_FORKS);
    attr.disabled = true;
    witnesses->rings.layout = perf_layout_of(&attr, machine_arch());
    vector_for_each (cpu, witnesses->cpus) {
        AUTO_CLOSE int fd = perf_open(&attr, THIS_TASK, *cpu);
        if (fd >= 0)
            TRY(ring_set_attach(&witnesses->rings, fd, *cpu, 0, size));
        else if (errno != ENODEV)
            return perf_explain(errno, "perf events", &attr, THIS_TASK);
    }
    return NULL;
}

static struct error *map_largest_rings(struct witnesses *witnesses)
{
    for (size_t size = RING_SIZE;; size /= 2) {
        struct error *error = map_rings(witnesses, size);
        if (!error || error->errnum != ENOMEM ||
            size <= (size_t)MAX(LEAST_RING_SIZE, getpagesize()))
            return error;
        error_destroy(error);
        ring_set_deinit(&witnesses->rings);
    }
}

void witnesses_deinit(struct witnesses *witnesses)
{
    ring_set_deinit(&witnesses->rings);
}

struct error *witnesses_open(struct witnesses *witnesses, uint32_t tid, enum witness_kind kind,
                             uint32_t label, descriptor_list *out)
{
    if (!witnesses->rings.rings.count)
        TRY(map_largest_rings(witnesses));
    struct perf_event_attr attr = attributes_of(kind);
    vector_for_each (merged, &witnesses->rings.rings) {
        int fd = perf_open(&attr, tid, merged->cpu);
        if (fd < 0)
            return perf_explain(errno, "perf events", &attr, tid);
        vector_push(out, (struct perf_descriptor){.fd = fd, .tid = tid, .cpu = merged->cpu});
        TRY(ring_set_attach(&witnesses->rings, fd, merged->cpu, label, 0));
    }
    return NULL;
}

/* Appends the ring's records from before `until`. False if some may have been lost. */
static bool read_ring(struct ring_set *set, struct ring *ring, uint64_t until, testimony_list *out)
{
    ring_refresh(ring);
    for (size_t size; (size = ring_header(ring, ring->tail).size); ring->tail += size) {
        const void *bytes = ring_record(ring, ring->tail, size, &set->scratch);
        uint64_t known = table_get(&set->event_by_id, perf_record_id(&set->layout, bytes, size));
        struct perf_record record;
        if (!known || !perf_record_parse(&set->layout, bytes, size, &record))
            continue;
        const struct event *event = &record.event;
        if (event->time >= until)
            break;
        bool is_fork = event->type == EVENT_FORK;
        vector_push(out, (struct testimony){
                             .time = event->time,
                             .label = known - 1,
                             .type = event->type,
                             .tid = is_fork ? event->parent.tid : event->tid,
                             .child = is_fork && event->pid == event->parent.pid ? event->tid : 0});
    }
    /* The room was not given back until now, so the ring has been no fuller than this. */
    ring_refresh(ring);
    bool whole = ring->head - ring->control->data_tail < ring->size - ring->size / 16;
    ring_release(ring);
    return whole;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct testimony *)a)->time, ((const struct testimony *)b)->time);
}

/* A later record could tell of a thread whose own start is in a ring that has been read already. */
bool witnesses_read(struct witnesses *witnesses, testimony_list *out)
{
    uint64_t now = clock_now();
    bool whole = true;
    vector_for_each (merged, &witnesses->rings.rings)
        whole &= read_ring(&witnesses->rings, &merged->ring, now, out);
    vector_sort(out, compare_times);
    return whole;
}
