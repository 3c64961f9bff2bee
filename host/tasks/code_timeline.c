#include "host/tasks/code_timeline.h"

/* A span goes into the one or two buckets that it touches, at a level whose buckets are as large.
 */
enum { FIRST_SHIFT = 8, LEVEL_SHIFT = 4, LEVEL_COUNT = 14 };

static unsigned level_shift(unsigned level)
{
    return FIRST_SHIFT + level * LEVEL_SHIFT;
}

static uint64_t bucket_key(unsigned level, uint64_t bucket)
{
    return bucket << FIRST_SHIFT | level;
}

void code_timeline_deinit(struct code_timeline *timeline)
{
    vector_deinit(&timeline->spans);
    vector_deinit(&timeline->links);
    table_deinit(&timeline->buckets);
}

uint32_t code_timeline_add(struct code_timeline *timeline, struct code_span span)
{
    uint32_t number = timeline->spans.count;
    span.went = (struct time_window){UINT64_MAX, UINT64_MAX};
    vector_push(&timeline->spans, span);
    if (span.start + span.size <= span.start)
        return number;

    unsigned level = 0;
    while (level + 1 < LEVEL_COUNT && span.size > UINT64_C(1) << level_shift(level))
        level++;
    timeline->levels |= 1U << level;
    uint64_t last = (span.start + span.size - 1) >> level_shift(level);
    for (uint64_t bucket = span.start >> level_shift(level); bucket <= last; bucket++) {
        uint64_t key = bucket_key(level, bucket);
        vector_push(&timeline->links,
                    (struct code_link){number, table_get(&timeline->buckets, key)});
        table_put(&timeline->buckets, key, timeline->links.count);
    }
    return number;
}

void code_timeline_end(struct code_timeline *timeline, uint32_t span, struct time_window went)
{
    timeline->spans.items[span].went = went;
}

/* A choice among spans, which is in doubt if they differ. */
struct choice {
    const struct code_span *span;
    bool in_doubt;
};

static void choice_add(struct choice *choice, const struct code_span *span)
{
    if (choice->span)
        choice->in_doubt |= choice->span->label != span->label;
    else
        choice->span = span;
}

struct search {
    uint64_t time;
    const struct code_span *latest; /* of those that had come for certain */
    struct choice arriving;         /* those that may have come */
    struct choice announced;        /* the first of the late ones that were yet to come */
};

static void consider(struct search *search, const struct code_span *span)
{
    if (search->time >= span->went.by)
        return;
    if (search->time >= span->came.by) {
        const struct code_span *latest = search->latest;
        if (!latest || span->came.by > latest->came.by ||
            (span->came.by == latest->came.by && span > latest))
            search->latest = span;
    } else if (search->time >= span->came.after) {
        choice_add(&search->arriving, span);
    } else if (span->late) {
        const struct code_span *first = search->announced.span;
        if (!first || span->came.after < first->came.after)
            search->announced = (struct choice){.span = span};
        else if (span->came.after == first->came.after)
            choice_add(&search->announced, span);
    }
}

static struct choice decide(const struct search *search)
{
    const struct code_span *latest = search->latest;
    if (!latest)
        return search->arriving.span ? search->arriving : search->announced;
    struct choice choice = {.span = latest};
    if (search->arriving.span && !(latest->polled && search->time <= latest->went.after)) {
        choice.in_doubt = search->arriving.in_doubt;
        choice_add(&choice, search->arriving.span);
    }
    return choice;
}

struct code_match code_timeline_find(const struct code_timeline *timeline, uint64_t address,
                                     uint64_t time)
{
    struct search search = {.time = time};
    for (uint32_t levels = timeline->levels; levels; levels &= levels - 1) {
        unsigned level = __builtin_ctz(levels);
        uint64_t key = bucket_key(level, address >> level_shift(level));
        for (uint32_t next = table_get(&timeline->buckets, key); next;) {
            const struct code_link *link = &timeline->links.items[next - 1];
            const struct code_span *span = &timeline->spans.items[link->span];
            if (address - span->start < span->size)
                consider(&search, span);
            next = link->next;
        }
    }
    struct choice choice = decide(&search);
    return (struct code_match){choice.span && !choice.in_doubt ? choice.span->value : 0,
                               choice.in_doubt};
}
