#include "host/analysis/spins.h"

#include <stdbool.h>
#include <sys/param.h>

void run_times_add(run_times *runs, uint64_t end, uint64_t length)
{
    vector_push(runs, (struct run_time){end, MIN(length, end), run_times_total(runs)});
}

uint64_t run_times_total(const run_times *runs)
{
    const struct run_time *last = runs->count ? &runs->items[runs->count - 1] : NULL;
    return last ? last->before + last->length : 0;
}

struct search {
    const run_times *runs;
    const struct spin_rule *rule;
    uint64_t tick;  /* a run up to this long is never cut by a window's edge */
    uint64_t fresh; /* where the last find ended */
    struct spins found;
};

static uint64_t ran_until(const run_times *runs, uint64_t time)
{
    size_t next = vector_upper_bound(runs, end, time);
    if (next == runs->count)
        return run_times_total(runs);
    const struct run_time *run = &runs->items[next];
    /* The scheduler has its own clock, so a run may seem to overlap the previous one. */
    bool is_at_edge = next && run[-1].end == time;
    return run->before + (is_at_edge ? 0 : run->length - MIN(run->length, run->end - time));
}

static bool check_window(struct search *search, uint64_t from, uint64_t to)
{
    uint64_t first = ran_until(search->runs, from), last = ran_until(search->runs, to);
    uint64_t length = to - from, busy = MIN(last - MIN(first, last), length);
    if (busy < length && (double)busy <= search->rule->rate * (double)length)
        return false;
    struct spins *found = &search->found;
    if (!found->count ||
        (double)busy / (double)length > (double)found->busy / (double)(found->to - found->from))
        *found = (struct spins){found->count, from, to, busy};
    found->count++;
    search->fresh = to;
    return true;
}

static uint64_t window_end(const struct search *search, uint64_t from)
{
    uint64_t least = from + search->rule->window;
    size_t next = vector_upper_bound(search->runs, end, least - 1);
    bool is_near =
        next < search->runs->count && search->runs->items[next].end - least <= search->tick;
    return is_near ? search->runs->items[next].end : least;
}

/* The busiest window starts at the start of a run, so only those windows are tried. */
static void try_run(struct search *search, const struct run_time *run, uint64_t end)
{
    uint64_t window = search->rule->window;
    if (run->end <= search->fresh)
        return;
    uint64_t from =
        run->length <= search->tick ? run->end : MAX(run->end - run->length, search->fresh);
    uint64_t whole_windows = (run->end - from) / window;
    if (whole_windows && check_window(search, from, from + window)) {
        search->found.count += whole_windows - 1;
        from = search->fresh = from + whole_windows * window;
        if (from == run->end)
            return;
    }
    if (from < end && end - from >= window)
        check_window(search, from, window_end(search, from));
}

struct spins spins_find(const run_times *runs, const struct spin_rule *rule, uint64_t start,
                        uint64_t end)
{
    struct search search = {runs, rule, rule->window / 100, start, {0}};
    vector_for_each (run, runs)
        try_run(&search, run, end);
    if (search.fresh < end && end - search.fresh >= rule->window)
        check_window(&search, end - rule->window, end);
    return search.found;
}
