#include "agent/ring_set.h"

void ring_set_deinit(struct ring_set *set)
{
    vector_for_each (merged, &set->rings)
        ring_unmap(&merged->ring);
    vector_deinit(&set->rings);
    table_deinit(&set->event_by_id);
    buffer_deinit(&set->scratch);
}

static void read_next_time(const struct ring_set *set, struct merged_ring *merged)
{
    const struct ring *ring = &merged->ring;
    struct perf_event_header header = ring_header(ring, ring->tail);
    merged->next_time =
        header.size ? ring_word(ring, ring->tail + perf_record_time_offset(&set->layout, &header))
                    : UINT64_MAX;
}

static void deliver_next(struct ring_set *set, struct ring *ring, const struct event_sink *sink)
{
    size_t size = ring_header(ring, ring->tail).size;
    const void *bytes = ring_record(ring, ring->tail, size, &set->scratch);
    ring->tail += size;

    struct perf_record record;
    struct event *event = &record.event;
    if (perf_record_parse(&set->layout, bytes, size, &record) && event->type != EVENT_NONE) {
        if (event->type == EVENT_SAMPLE)
            event->sample.event = table_get(&set->event_by_id, record.id) - 1;
        else if (event->type == EVENT_LOSS)
            set->reported_lost += event->loss.count;
        sink->deliver(sink->context, event);
    }
    ring_release(ring);
}

void ring_set_drain(struct ring_set *set, uint64_t limit, const struct event_sink *sink)
{
    vector_for_each (merged, &set->rings) {
        ring_refresh(&merged->ring);
        read_next_time(set, merged);
    }
    for (;;) {
        struct merged_ring *oldest = NULL;
        vector_for_each (merged, &set->rings) {
            if (merged->next_time < (oldest ? oldest->next_time : limit))
                oldest = merged;
        }
        if (!oldest)
            return;
        deliver_next(set, &oldest->ring, sink);
        read_next_time(set, oldest);
    }
}

void ring_set_peek(const struct ring_set *set, const struct event_sink *sink)
{
    AUTO_BUFFER struct buffer scratch = {0};
    vector_for_each (merged, &set->rings) {
        struct ring ring = merged->ring;
        ring_refresh(&ring);
        for (struct perf_event_header header; (header = ring_header(&ring, ring.tail)).size;
             ring.tail += header.size) {
            struct perf_record record;
            if (header.type != PERF_RECORD_SAMPLE &&
                perf_record_parse(&set->layout,
                                  ring_record(&ring, ring.tail, header.size, &scratch), header.size,
                                  &record))
                sink->deliver(sink->context, &record.event);
        }
    }
}
